"""What each cluster is like, in the user's units: its size and its profile."""

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.methods.results import Assignment
from shoal.numerics.moments import LEAST_WEIGHT, Moments, measure, merge_moments, quantiles_by_label
from shoal.numerics.prepare.globe import to_degrees, to_space
from shoal.readers.batches import Axis
from shoal.schemas.arrow import from_columns
from shoal.tasks.examples import Picked

PLACE_COLUMNS = 4  # After the input's own: longitude from 0 to 360, then x, y and z.


@record
class Tally:
    moments: Moments
    sizes: np.ndarray  # By label, then the unassigned.
    weights: np.ndarray
    confidence: float  # Summed over the items.


def tally_clusters(rows: Rows, assignment: Assignment, *, count: int, geographic: bool) -> Tally:
    values, weights = rows.matrix, rows.weights_or_ones()
    if geographic:
        values = np.column_stack([values, values[:, 1] % 360, to_space(values[:, :2])])
    moments = measure(values, np.maximum(weights, LEAST_WEIGHT), assignment.labels, count)
    slots = np.where(assignment.labels < 0, count, assignment.labels)
    sizes, totals = np.bincount(slots, minlength=count + 1), np.bincount(slots, weights, count + 1)
    return Tally(moments, sizes, totals, float(assignment.confidence.sum(dtype=np.float64)))


def merge_tallies(left: Tally, right: Tally) -> Tally:
    moments = merge_moments(left.moments, right.moments)
    return Tally(moments, left.sizes + right.sizes, left.weights + right.weights, left.confidence + right.confidence)


def clusters_table(tally: Tally, run_id: int) -> pa.Table:
    found = np.flatnonzero(tally.sizes[:-1])
    sizes = {"n_items": tally.sizes[found], "share": tally.sizes[found] / tally.sizes.sum()}
    return from_columns("clusters", run_id, {"cluster": found, "weight": tally.weights[found]} | sizes)


def profiles_table(
    tally: Tally, picked: Picked, features: list[str], axis: Axis | None, geographic: bool, run_id: int
) -> pa.Table:
    width = int(np.prod(picked.values.shape[1:]))
    length, matrix = width // len(features), picked.values.reshape(len(picked.values), width)
    mean, spread = tally.moments.mean[:, :width].copy(), tally.moments.spread[:, :width].copy()
    if geographic:
        mean[:, :2] = to_degrees(tally.moments.mean[:, -3:])
        spread[:, 1] = np.minimum(spread[:, 1], tally.moments.spread[:, -PLACE_COLUMNS])
    deciles = quantiles_by_label(matrix, picked.labels, len(mean), [0.1, 0.5, 0.9])
    labels, cells = np.nonzero(tally.moments.weight[:, :width])
    columns = {
        "cluster": labels,
        "feature": pa.array(features, pa.string()).take(cells // length),
        "position": cells % length,
        "axis": None if axis is None else np.linspace(axis.start, axis.end, length)[cells % length],
        "mean": mean[labels, cells],
        "spread": spread[labels, cells],
    }
    return from_columns(
        "profiles",
        run_id,
        columns | dict(zip(("low", "median", "high"), deciles[:, labels, cells].astype(float), strict=True)),
    )
