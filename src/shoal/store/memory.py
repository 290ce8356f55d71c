"""A few items of every cluster that a job has had. They outlast prune, so that a cluster which returns is known."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection as Connection

from shoal.counts import MAX_CLUSTERS
from shoal.kinds.job_model import JobModel, Probe

ITEMS, SAMPLES = 32, 500  # Of a cluster, and of a sequence's state.
CELLS = 20_000  # Bounds either.
LEAST_ITEMS = 3


class Remembered(NamedTuple):
    cluster: int
    was_live: bool
    features: list[str]
    values: np.ndarray


def recall(connection: Connection, numberings: list[int]) -> dict[int, list[Remembered]]:
    query = """SELECT numbering, cluster, was_live, features, shape, bytes FROM shoal_clusters
        WHERE numbering IN (SELECT unnest(?::BIGINT[])) ORDER BY cluster"""
    found = defaultdict(list)
    for numbering, cluster, was_live, features, shape, data in connection.execute(query, [numberings]).fetchall():
        found[numbering].append(Remembered(cluster, was_live, features, np.frombuffer(data or b"").reshape(shape)))
    return found


def _typical_rows(probe: Probe, label: int, most: int) -> np.ndarray:
    """For a sequence, the start of the label's longest stretch."""
    rows = np.flatnonzero(probe.labels == label)
    if probe.offsets is not None:
        rows = max(np.split(rows, np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], probe.offsets)) + 1), key=len)
    return rows[:most]


def memory_rows(
    run: dict[str, Any], model: JobModel, probe: Probe, numbers: np.ndarray, known: list[Remembered]
) -> list[dict[str, Any]]:
    """A live fit renews what is `known` of its clusters. Any other only adds those that are new."""
    most = min(ITEMS if probe.offsets is None else SAMPLES, CELLS // probe.values[0].size)
    if most < LEAST_ITEMS or (model.kind == "segment" and not model.params.get("states")):
        most = 0  # Its number is still kept from being used again.
    is_live, taken, rows = run["status"] == "live", {one.cluster for one in known}, []
    for label, number in enumerate(numbers[:MAX_CLUSTERS].tolist()):
        if is_live or number not in taken:
            values = probe.values[_typical_rows(probe, label, most) if most else []].astype(np.float64)
            own = {"cluster": number, "was_live": is_live, "shape": values.shape, "bytes": values.tobytes()}
            rows.append({name: run[name] for name in ("job", "group_key", "numbering", "features")} | own)
    return rows
