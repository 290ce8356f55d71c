"""`--scale auto`: brings a table's columns into a space where distance means something.

Skewed amounts are put on a logarithmic scale, each column gets the same spread, and far values are drawn in. A flag
or code counts only as far as other columns bear it out. Many columns of one unit, such as pixels, stay in proportion.
"""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.offsets import LEAST_UNIT

TAIL = 0.01  # The share at each end of a column that has no say in its skew and spread.
MOST_SKEW = 0.1  # A skewed amount is straightened to about this.
KNEE = 6.0  # Standard scores beyond this grow as a logarithm. Any lower, and a small far group would be drawn in.
MOST_LEVELS = 20  # A column with no more values, each seen several times, holds flags or codes.
WIDEST_STEP = 2.0  # Between neighbouring codes, in standard deviations: as in a flag that is set in half the rows.
FULL_ASSOCIATION = 0.5  # A code that explains this much of another column's spread counts in full.
MANY_COLUMNS = 20  # Fewer have like ranges by chance.
LIKE_RANGE = 2.0  # Ranges within this factor are taken for one unit.


@record
class AutoScaling:
    """A kept value x becomes (asinh(x / softening) - centre) * factor, drawn in beyond the knee."""

    kept: np.ndarray  # (k,) the columns that count
    softening: np.ndarray  # (k,) the size from which a column is logarithmic; 0 for one that stays linear
    centre: np.ndarray
    factor: np.ndarray
    knee: np.ndarray


@record
class ScalingChoices:
    """What was done to which columns, for the summary."""

    logarithmic: np.ndarray
    lightened: np.ndarray
    unrelated: np.ndarray
    in_proportion: np.ndarray


def _winsorised(values: np.ndarray) -> np.ndarray:
    """(n, d) with each column's tails moved in, unless nothing else varies."""
    low, high = np.quantile(values, [TAIL, 1 - TAIL], axis=0, method="nearest")
    return np.where(high > low, values.clip(low, high), values)


def _spreads(values: np.ndarray) -> np.ndarray:
    widths = np.maximum(np.ptp(values, axis=0), LEAST_UNIT)  # Squares of the values themselves may leave the range.
    return widths * ((values - values[0]) / widths).std(axis=0)


def _skews(values: np.ndarray) -> np.ndarray:
    scores = (values - values.mean(axis=0)) / np.maximum(_spreads(values), LEAST_UNIT)
    return (scores * scores * scores).mean(axis=0)


def _find_softening(values: np.ndarray) -> np.ndarray:
    """For each column of (n, d) amounts, the mildest asinh (Burbidge, Magee and Robb, 1988) that unskews it."""
    values = _winsorised(values)
    softening = np.zeros(values.shape[1])
    graded = ((values > values.min(axis=0)) & (values < values.max(axis=0))).any(axis=0)  # Unlike a flag.
    skewed = np.flatnonzero(graded & (values.min(axis=0) >= 0) & (_skews(values) > MOST_SKEW))
    if len(skewed):
        amounts = values[:, skewed]
        # Below the usual least amount, a zero would only move further from all the rest.
        least = np.nanquantile(np.where(amounts > 0, amounts, np.nan), 5 * TAIL, axis=0)
        low, high = np.log(least), np.log(amounts.max(axis=0)) + 1
        for _ in range(8):
            middle = (low + high) / 2
            enough = _skews(np.arcsinh(amounts / np.exp(middle))) <= MOST_SKEW
            low, high = np.where(enough, middle, low), np.where(enough, high, middle)
        softening[skewed] = np.exp(low)
    return softening


def _sharing_a_unit(values: np.ndarray) -> np.ndarray:
    """Marks the columns of a wide table whose ranges are alike. Standardising would inflate the quiet ones."""
    ranges = np.ptp(values, axis=0)
    low, usual, high = np.quantile(ranges, [0.25, 0.5, 0.75])
    return (ranges <= LIKE_RANGE * usual) & (len(ranges) >= MANY_COLUMNS and high <= LIKE_RANGE * low)


def _association(codes: np.ndarray, others: np.ndarray) -> float:
    """The largest correlation ratio of (n,) codes from 0 with a column of (n, d) `others`, less what chance gives."""
    sizes, centred = np.bincount(codes), others - others.mean(axis=0)
    sums = (codes == np.arange(len(sizes))[:, None]) @ centred
    explained = (sums**2 / sizes[:, None]).sum(axis=0) / np.maximum((centred**2).sum(axis=0), 1e-300)
    # Laurent and Massart's (2000) bound on a chi-squared variable, for the best of these columns.
    freedom, surprise = len(sizes) - 1, np.log(20 * others.shape[1])
    chance = (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise) / len(codes)
    return float(np.sqrt(max(explained.max() - min(chance, FULL_ASSOCIATION**2), 0)))


def _code_weights(values: np.ndarray, scores: np.ndarray, candidates: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Each column's weight: 1, or less for one of the `candidates` that holds codes."""
    weights = np.ones(values.shape[1])
    for column in candidates:
        levels, codes = np.unique(values[:, column], return_inverse=True)
        others = sources != sources[column]
        if len(levels) <= min(MOST_LEVELS, len(codes) // 4) and others.any():
            step = np.median(np.diff(levels)) / _spreads(_winsorised(values[:, [column]]))[0]
            borne_out = _association(codes, scores[:, others]) / FULL_ASSOCIATION
            weights[column] = min(1, WIDEST_STEP / step) * min(1, borne_out)
    return weights / weights.max() if weights.any() else np.ones(len(weights))


def learn_auto_scaling(sample: np.ndarray, sources: np.ndarray) -> tuple[AutoScaling, ScalingChoices]:
    """`sample` is (n, d) without blanks. `sources` is (d,), and equal for the flags of one text column."""
    ranges = np.ptp(sample.astype(np.float64), axis=0)
    kept = np.flatnonzero(ranges > 4 * np.finfo(float).eps * np.abs(sample[0]))
    if not len(kept):
        first, none = np.zeros(1, np.int64), kept
        same = AutoScaling(first, np.zeros(1), sample[0, :1].astype(np.float64), np.ones(1), np.full(1, KNEE))
        return same, ScalingChoices(none, none, none, none)
    values, sources = sample[:, kept].astype(np.float64), sources[kept]
    siblings = np.bincount(sources)[sources]
    shared = _sharing_a_unit(values) & (siblings == 1).all()
    own, softening = np.flatnonzero(~shared), np.zeros(len(kept))
    softening[own] = _find_softening(values[:, own])
    if shared.any():  # The blank background of images and counts says nothing about their scale.
        cells = values[:: 1 + values.size // 200_000, shared]
        softening[shared] = _find_softening(np.append(cells[cells != 0], cells.max())[:, None])
    soft = softening > 0
    with np.errstate(over="ignore"):
        values[:, soft] = np.arcsinh(np.nan_to_num(values[:, soft] / softening[soft]))

    usual = _winsorised(values)
    centre, spreads, knee = usual.mean(axis=0), np.maximum(_spreads(usual), LEAST_UNIT), np.full(len(kept), KNEE)
    if shared.any():
        largest = spreads[shared].max()
        spreads[shared] = largest * np.sqrt(np.mean((spreads[shared] / largest) ** 2))
        knee[shared] = max(KNEE, np.median(np.ptp(usual[:, shared], axis=0) / spreads[shared]))
    scores = ((usual - centre) / spreads).clip(-knee, knee)
    weights = _code_weights(values, scores, own, sources)
    # Two rows of different categories differ in two flags.
    factor, counts = weights / spreads / np.sqrt(np.minimum(siblings, 2)), weights > 0
    scaling = AutoScaling(kept[counts], softening[counts], centre[counts], factor[counts], knee[counts])
    return scaling, ScalingChoices(kept[soft & counts], kept[counts & (weights < 0.5)], kept[~counts], kept[shared])


@kernel
def _transform(values: np.ndarray, rules: np.ndarray, out: np.ndarray) -> None:
    """(n, k) `values` to (n, k) `out`. `rules` is (4, k): softening, centre, factor and knee."""
    softening, centre, factor, knee = rules[0], rules[1], rules[2], rules[3]
    soft, scores = np.flatnonzero(softening), np.empty(values.shape[1])
    for row in range(len(values)):
        for place in range(len(scores)):
            scores[place] = values[row, place]
        for column in soft:
            scores[column] = np.arcsinh(scores[column] / softening[column])
        far = 0
        for place in range(len(scores)):  # Without a branch, so that it vectorises.
            score = (scores[place] - centre[place]) * factor[place]
            out[row, place] = score
            far += abs(score) > knee[place]
        for place in range(len(scores) if far else 0):
            score = (scores[place] - centre[place]) * factor[place]
            if abs(score) > knee[place]:
                out[row, place] = np.copysign(knee[place] + np.log1p(min(abs(score), 1e300) - knee[place]), score)


def scale_automatically(block: Rows, scaling: AutoScaling) -> Rows:
    values = block.values if len(scaling.kept) == block.values.shape[1] else block.values.take(scaling.kept, axis=1)
    out = np.empty(values.shape, np.float32)
    _transform(read_only(values), np.array([scaling.softening, scaling.centre, scaling.factor, scaling.knee]), out)
    return Rows(out, block.weights)
