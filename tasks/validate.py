"""Checks a command's tables, each alone and against each other, before anything is written."""

from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks
from shoal.engine.threads import iterate_in_threads
from shoal.schemas.arrow import in_chunks
from shoal.schemas.results import InvalidResultError, check_table, extreme_rows

COUNTED = {"assignments": None, "clusters": "n_items", "segments": "n_items"}  # And what a row counts for.


def _count_by_cluster(table: pa.Table, weight: str | None) -> Counter[tuple[int, int]]:
    runs, slots = table["run_id"].to_numpy(), table["cluster"].fill_null(-1).to_numpy() + 1
    if slots.min() < 0 or slots.max() > 1 << 28:
        raise InvalidResultError("a cluster's number is out of range")
    counts: Counter[tuple[int, int]] = Counter()
    starts = np.flatnonzero(np.r_[True, runs[1:] != runs[:-1], True])
    for start, stop in pairwise(starts):
        sums = np.bincount(slots[start:stop], None if weight is None else table[weight].to_numpy()[start:stop])[1:]
        counts.update({(runs[start], label): int(sums[label]) for label in np.flatnonzero(sums).tolist()})
    return counts


def validate(**tables: Blocks[pa.Table]) -> None:
    total = tables["assignments"].n_rows + tables["rejects"].n_rows
    seen = np.zeros(total, bool)
    counts: dict[str, Counter[tuple[int, int]]] = {name: Counter() for name in COUNTED if name in tables}

    def survey(name: str, chunk: pa.Table) -> tuple[pa.Table, Counter[tuple[int, int]]]:
        if name in ("assignments", "rejects"):
            items = chunk["item"].to_numpy()
            seen[items[(items >= 0) & (items < total)]] = True
        # Assignments are many, and their checks are all ranges.
        telling = extreme_rows(chunk) if name == "assignments" else chunk
        return telling, _count_by_cluster(chunk, COUNTED[name]) if name in counts else Counter()

    for name, parts in tables.items():
        extremes = []
        for telling, own in iterate_in_threads(partial(survey, name), in_chunks(parts)):
            counts.get(name, Counter()).update(own)
            if name == "assignments":
                extremes.append(telling)
            else:
                check_table(name, telling)
        if extremes:
            check_table(name, pa.concat_tables(extremes))
    if not seen.all():
        raise InvalidResultError(f"item {np.argmin(seen)} is in neither assignments nor rejects")
    for name, count in counts.items():
        if count != counts["assignments"]:
            raise InvalidResultError(f"the sizes in {name} disagree with assignments")
