"""How far each segment lies from the fit's segments of its phase: in each column's mean, and in its duration."""

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks, Rows
from shoal.kinds.job_model import UsualSegments
from shoal.methods.sequences import Segments
from shoal.numerics.moments import measure, pool_moments
from shoal.schemas.arrow import from_columns

DURATION = "duration"
LEAST_SEGMENTS = 5  # Of a phase. Fewer do not show what is usual.
# Of the distances from the median, with where each lies in a normal distribution. The second heeds a long tail.
QUANTILES, IN_DEVIATIONS = (0.5, 0.9), np.array([[0.674], [1.645]])
# Segments that agree exactly would make any difference infinite, so the scale is at least these shares:
LEAST_OF_SPREAD = 0.25  # of the column's usual spread within the phase,
LEAST_OF_RANGE = 0.005  # of its spread between the phases,
LEAST_OF_DURATION = 0.1  # and of the usual duration.


def measure_segments(block: Rows, start: int, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The segments in this block, and their (segments, 3, columns) moments here."""
    owners = firsts.searchsorted(start + np.arange(len(block.values)), side="right") - 1
    found = measure(block.matrix, np.ones(len(owners)), owners - owners[0], int(owners[-1] - owners[0]) + 1)
    return np.arange(owners[0], owners[-1] + 1), np.stack([found.weight, found.mean, found.squares], axis=1)


def _traits(parts: Blocks[tuple[np.ndarray, np.ndarray]], segments: Segments) -> tuple[np.ndarray, np.ndarray]:
    """(segments, columns + 1): the means and the duration, and the spreads. NaN where there is no reading."""
    owners, moments = map(np.concatenate, zip(*parts, strict=True))
    counts, means, scatters = pool_moments(moments, owners.searchsorted(np.arange(owners[-1] + 2))).transpose(1, 0, 2)
    counts = np.where(counts > 0, counts, np.nan)
    durations = segments.last - segments.first + 1
    return np.c_[means + 0 * counts, durations], np.c_[np.sqrt(scatters / counts), 0 * durations]


def _learn_usual(values: np.ndarray, spreads: np.ndarray, labels: np.ndarray) -> UsualSegments:
    known = np.flatnonzero(np.bincount(labels) >= LEAST_SEGMENTS)
    centre, scale, spread = np.full((3, len(known), values.shape[1]), np.nan)
    for place, label in enumerate(known):
        own, inner = values[labels == label], spreads[labels == label]
        seen = np.isfinite(own).sum(axis=0) >= LEAST_SEGMENTS
        centre[place, seen], spread[place, seen] = (np.nanmedian(part[:, seen], axis=0) for part in (own, inner))
        scale[place, seen] = (
            np.nanquantile(np.abs(own - centre[place])[:, seen], QUANTILES, axis=0, method="lower") / IN_DEVIATIONS
        ).max(axis=0)
    between = np.fmax.reduce(centre, axis=0, initial=-np.inf) - np.fmin.reduce(centre, axis=0, initial=np.inf)
    least = np.maximum(np.maximum(LEAST_OF_SPREAD * spread, LEAST_OF_RANGE * between), 1e-6 * np.abs(centre) + 1e-12)
    least[:, -1] = np.maximum(LEAST_OF_DURATION * centre[:, -1], 1)
    return UsualSegments(known, centre, np.maximum(scale, least), spread)


def score_segments(
    parts: Blocks[tuple[np.ndarray, np.ndarray]],
    segments: Segments,
    listed: pa.Table,
    usual: UsualSegments | None,
    *,
    features: list[str],
    run_id: int,
) -> tuple[pa.Table, UsualSegments]:
    """`listed` is the segments' table. A prediction passes what is `usual`, and a fit learns it."""
    values, spreads = _traits(parts, segments)
    usual = usual or _learn_usual(values, spreads, segments.label)
    rows = np.flatnonzero(np.isin(segments.label, usual.labels))
    places = usual.labels.searchsorted(segments.label[rows])
    values, centre, scale = values[rows], usual.centre[places], usual.scale[places]
    running = np.r_[np.diff(segments.sequence) != 0, True][rows] & (values[:, -1] < centre[:, -1])
    # A phase that is still running has no duration yet, and its mean may lie anywhere in the phase's usual range.
    scale[running] = np.hypot(scale, 2 * usual.spread[places] * (1 - values[:, -1:] / centre[:, -1:]))[running]
    scores = (values - centre) / scale
    scores[running, -1] = np.nan
    kept, feature = np.nonzero(np.isfinite(scores))
    columns = {name: listed[name].take(rows[kept]) for name in ("item_id", "cluster", "phase")}
    columns |= {"feature": pa.array([*features, DURATION]).take(feature)}
    numbers = {"z": scores, "value": values, "usual": centre}
    return from_columns(
        "deviations", run_id, columns | {name: own[kept, feature] for name, own in numbers.items()}
    ), usual
