"""Checks a command's tables, each alone and against each other, before anything is written."""

from collections import Counter

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks
from shoal.schemas.arrow import in_chunks
from shoal.schemas.results import InvalidResultError, check_table

COUNTED = {"assignments": None, "clusters": "n_items", "segments": "n_items"}  # And what a row counts for.


def _count_by_cluster(table: pa.Table, counts: Counter[int], weight: str | None) -> None:
    labels = table["cluster"].fill_null(-1).to_numpy()
    keys = table["run_id"].to_numpy() << 32 | labels + 1
    groups = pa.table({"key": keys, "n": table[weight] if weight else np.ones(len(keys), np.int64)})
    sums = groups.group_by("key", use_threads=False).aggregate([("n", "sum")])
    for key, count in zip(sums["key"].to_pylist(), sums["n_sum"].to_pylist(), strict=True):
        if key & 0xFFFFFFFF:
            counts[key] += count


def validate(**tables: Blocks[pa.Table]) -> None:
    total = tables["assignments"].n_rows + tables["rejects"].n_rows
    seen = np.zeros(total, bool)
    counts: dict[str, Counter[int]] = {name: Counter() for name in COUNTED if name in tables}
    for name, parts in tables.items():
        for chunk in in_chunks(parts):
            check_table(name, chunk)
            if name in ("assignments", "rejects"):
                items = chunk["item"].to_numpy()
                seen[items[items < total]] = True
            if name in counts:
                _count_by_cluster(chunk, counts[name], COUNTED[name])
    if not seen.all():
        raise InvalidResultError(f"item {np.argmin(seen)} is in neither assignments nor rejects")
    for name, count in counts.items():
        if count != counts["assignments"]:
            raise InvalidResultError(f"the sizes in {name} disagree with assignments")
