"""For days and weeks: how much each cluster uses, and when it peaks."""

import numpy as np
import pyarrow as pa

from shoal.readers.batches import Axis
from shoal.schemas.arrow import from_columns
from shoal.tasks.examples import Picked
from shoal.tasks.profiles import Tally


def totals_table(tally: Tally, picked: Picked, features: list[str], axis: Axis, run_id: int) -> pa.Table:
    found, length = np.flatnonzero(tally.sizes[:-1]), picked.values.shape[2]
    means = tally.moments.mean[found].reshape(len(found), len(features), length)
    readings = axis.length or length  # Curves may have been resampled to more points, or fewer.
    levels = picked.values.mean(axis=2, dtype=np.float64)
    usual = np.array([np.median(levels[picked.labels == label], axis=0) for label in found]) * readings
    sums = means.mean(axis=2) * tally.sizes[found, None] * readings
    # Where the clusters cancel out, as use and export may, a share of the rest would mean nothing.
    has_share = np.abs(sums.sum(axis=0)) > np.abs(sums).sum(axis=0) / 2
    is_flat = np.ptp(means, axis=2) <= 1e-6 * np.abs(means).max(axis=2)
    peaks = np.linspace(axis.start, axis.end, length)[means.argmax(axis=2)]
    columns = {
        "cluster": found.repeat(len(features)),
        "feature": pa.array(features * len(found), pa.string()),
        "usual_total": usual.ravel(),
        "total": sums.ravel(),
        "share": pa.array((sums / np.where(has_share, sums.sum(axis=0), np.nan)).ravel(), from_pandas=True),
        "peak_hour": pa.array(peaks.ravel(), mask=is_flat.ravel()),
    }
    return from_columns("totals", run_id, columns)
