"""Gives a refit's clusters the numbers of the clusters they continue."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

MOSTLY = 0.5
TRACE = 0.2  # Less than this share of both clusters is strays, not kinship.
ABSENCE = 0.25  # A number that is not in use yields to a live one that matches nearly as well.

Shares = dict[tuple[int, int], float]  # By a new label and an earlier cluster's number.


class Change(NamedTuple):
    cluster: int
    change: str
    from_cluster: int | None


class Numbering(NamedTuple):
    numbers: np.ndarray  # The lasting number of each of the fit's labels.
    next_number: int
    changes: list[Change]


class Evidence(NamedTuple):
    """Each model is asked about the other's items. An item that is novel to it counts for neither."""

    forward: Shares  # Of all the new data: that in the new cluster which the live model knows as the earlier one.
    backward: Shares  # Of an earlier cluster's remembered items: those that the new model puts in the new one.
    remembered: dict[int, bool]  # The earlier clusters that have such items, and whether each has been live.


def first_numbering(count: int) -> Numbering:
    return Numbering(np.arange(count), count, [Change(number, "new", None) for number in range(count)])


def _kinship(evidence: Evidence, shares: np.ndarray, old_shares: dict[int, float]) -> Shares:
    """From 0 to 1, for each pair of a new and a live cluster that are related."""
    of_new, of_old = defaultdict(list), defaultdict(list)
    for (new, old), share in evidence.forward.items():
        of_new[new].append(share)
        of_old[old].append(share)
    related = {}
    for (new, old), share in evidence.forward.items():
        descends = sum(of_new[new]) >= MOSTLY * shares[new] and share == max(of_new[new])
        absorbs = sum(of_old[old]) >= TRACE * min(shares[new], old_shares[old]) and share == max(of_old[old])
        # The live model may take a new shape for one of its own, but the new model will not give it that one's items.
        back = evidence.backward.get((new, old), 0) if old in evidence.remembered else share / sum(of_old[old])
        if back > 0 and (descends or absorbs or share >= TRACE * max(shares[new], old_shares[old])):
            related[new, old] = (share / shares[new] + back) / 2
    return related


def _strongest_first(pairs: Shares) -> list[tuple[int, int]]:
    return sorted(pairs, key=lambda pair: (-round(pairs[pair], 6), pair))


def continue_numbering(
    evidence: Evidence, shares: np.ndarray, old_shares: dict[int, float], next_number: int
) -> Numbering:
    """`old_shares` are the live clusters', by number."""
    related = _kinship(evidence, shares, old_shares)
    returning = {
        (new, old): share - ABSENCE
        for (new, old), share in evidence.backward.items()
        if old not in old_shares and share > MOSTLY
    }
    heirs: dict[int, int] = {}
    taken: set[int] = set()
    for new, old in _strongest_first(related | returning):
        if new not in heirs and old not in taken:
            heirs[new] = old
            taken.add(old)
    by_overlap = _strongest_first({pair: evidence.forward[pair] for pair in related})[::-1]
    parents, takers = dict(by_overlap), {old: new for new, old in by_overlap}

    numbers, changes = np.empty(len(shares), np.int64), []
    for new in range(len(shares)):
        if (number := heirs.get(new)) is None:
            number, next_number = next_number, next_number + 1
        numbers[new] = number
        if number in old_shares or evidence.remembered.get(number):
            changes.append(Change(number, "kept" if number in old_shares else "returned", number))
        else:
            changes.append(Change(number, "split" if new in parents else "new", parents.get(new)))
    for old in sorted(old_shares.keys() - taken):
        changes.append(Change(int(numbers[takers[old]]), "merged", old) if old in takers else Change(old, "gone", old))
    return Numbering(numbers, next_number, changes)
