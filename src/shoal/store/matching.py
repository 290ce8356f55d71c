"""Gives a refit's clusters the numbers of the clusters they continue."""

from typing import NamedTuple

import numpy as np

MOSTLY = 0.5
TRACE = 0.2  # Less than this share of both clusters is strays, not kinship.


class Change(NamedTuple):
    cluster: int
    change: str
    from_cluster: int | None


class Numbering(NamedTuple):
    numbers: np.ndarray  # The lasting number of each of the fit's labels.
    next_number: int
    changes: list[Change]


def first_numbering(count: int) -> Numbering:
    return Numbering(np.arange(count), count, [Change(number, "new", None) for number in range(count)])


def continue_numbering(
    overlap: np.ndarray, shares: np.ndarray, old_shares: np.ndarray, old_numbers: np.ndarray, next_number: int
) -> Numbering:
    """`overlap[new, old]` is the share of the data in cluster `new` that the old model knows as `old`."""
    from scipy.optimize import linear_sum_assignment

    known, claimed = overlap.sum(axis=1, keepdims=True), overlap.sum(axis=0)
    descends = (known >= MOSTLY * shares[:, None]) & (overlap == overlap.max(axis=1, keepdims=True))
    absorbs = (claimed >= TRACE * np.minimum(shares[:, None], old_shares)) & (overlap == overlap.max(axis=0))
    related = (descends | absorbs | (overlap >= TRACE * np.maximum(shares[:, None], old_shares))) & (overlap > 0)
    pairs = zip(*linear_sum_assignment(np.where(related, overlap, 0), maximize=True), strict=True)
    heirs = {int(new): int(old) for new, old in pairs if related[new, old]}

    numbers, changes = np.empty(len(shares), np.int64), []
    for new in range(len(shares)):
        if new in heirs:
            numbers[new] = old_numbers[heirs[new]]
            changes.append(Change(int(numbers[new]), "kept", int(numbers[new])))
            continue
        numbers[new], next_number = next_number, next_number + 1
        parent = int(old_numbers[np.argmax(overlap[new] * related[new])]) if related[new].any() else None
        changes.append(Change(int(numbers[new]), "new" if parent is None else "split", parent))
    for old in sorted(set(range(len(old_numbers))) - set(heirs.values())):
        number = int(old_numbers[old])
        if related[:, old].any():
            changes.append(Change(int(numbers[np.argmax(overlap[:, old] * related[:, old])]), "merged", number))
        else:
            changes.append(Change(number, "gone", number))
    return Numbering(numbers, next_number, changes)
