"""Measures a run's data for the checks, and each id's level for its novelty."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from shoal.engine.blocks import Blocks, Rows
from shoal.kinds.vitals import DECILE_SPAN, DECILES, PROFILE_POINTS, IdLevels, Vitals
from shoal.numerics.moments import measure, quantiles_by_label
from shoal.numerics.prepare.normalise import normalise
from shoal.tasks.examples import Picked, join_picked, shuffle_picked
from shoal.tasks.ingest import Items

SAMPLE_ITEMS, SAMPLE_CELLS = 20_000, 1 << 21
LEAST_OF_DATE = 20  # Sampled curves. With fewer, a date's figures are mostly chance.
MOST_DATES = 400
PROFILE_CHANNELS = 8
NOTHING = 1e-30  # In place of a level of zero, which has no logarithm.

Levels = tuple[np.ndarray, np.ndarray]  # A hash of each item's id, and the logarithm of its level.


def measure_levels(curves: Rows, items: Items) -> Levels:
    ids = pc.dictionary_encode(items.table["item_id"].fill_null("").combine_chunks())
    hashes = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in ids.dictionary.to_pylist()], np.uint64)
    return hashes[np.asarray(ids.indices)], np.log(np.abs(curves.values).mean(axis=2, dtype=np.float64) + NOTHING).mean(
        axis=1
    )


def learn_id_levels(levels: Blocks[Levels]) -> IdLevels:
    return IdLevels.learn(*map(np.concatenate, zip(*levels, strict=True)))


def _dates(picked: Picked) -> tuple[np.ndarray, int]:
    """Each curve's date as a number from 0, or -1, and how many there are."""
    days = picked.items["observed_at"].cast(pa.date32()).cast(pa.int32())
    if days.null_count:
        return np.full(len(picked.labels), -1), 0
    _, dates, counts = np.unique(days.to_numpy(), return_inverse=True, return_counts=True)
    dates //= int(np.ceil(LEAST_OF_DATE / np.median(counts)))  # A few series show their seasons over runs of dates.
    counts = np.bincount(dates)
    kept = np.flatnonzero(counts >= LEAST_OF_DATE)[-MOST_DATES:]
    numbers = np.full(len(counts), -1)
    numbers[kept] = np.arange(len(kept))
    return numbers[dates], len(kept)


def _coarse_shapes(curves: np.ndarray) -> np.ndarray:
    """Normalised, on the same few points whatever their length."""
    curves, length = curves[:, :PROFILE_CHANNELS], curves.shape[2]
    starts = np.arange(PROFILE_POINTS) * length // PROFILE_POINTS
    coarse = np.add.reduceat(curves, starts, axis=2, dtype=np.float64) / np.maximum(np.diff(starts, append=length), 1)
    return normalise(Rows(np.ascontiguousarray(coarse)), mode="center-unit").matrix


def measure_vitals(
    parts: Blocks[Picked], *, labels: int, n_items: int, rejected: int, novel: int, interval: float | None
) -> Vitals:
    """`parts` are an even sample, and the counts are of all items."""
    picked = shuffle_picked(join_picked(parts), in_sequence=False)
    values, is_curve = picked.values, picked.values.ndim == 3
    dates, n_dates = _dates(picked) if is_curve else (np.full(len(values), -1), 0)
    groups = [(np.zeros(len(values), np.int64), 1), (dates, n_dates)]

    def deciles(traits: np.ndarray) -> np.ndarray:
        return np.concatenate([quantiles_by_label(traits, *group, DECILES) for group in groups], axis=1)

    sizes = np.zeros((1 + n_dates, labels + 1))
    np.add.at(sizes[0], picked.labels, 1)
    np.add.at(sizes, (1 + dates[dates >= 0], picked.labels[dates >= 0]), 1)
    if is_curve:
        levels, spreads = (
            deciles(np.abs(values).mean(axis=2, dtype=np.float64)),
            deciles(values.std(axis=2, dtype=np.float64)),
        )
        # From the upper half, since the lower may hold zeros.
        variety = np.array([np.log((own[2, 0] + NOTHING) / (own[1, 0] + NOTHING)) for own in (levels, spreads)])
        level, spread, variety = levels[1], spreads[1], 2 * variety / DECILE_SPAN
        shapes = _coarse_shapes(values)
        profile = np.concatenate([measure(shapes, np.ones(len(shapes)), *group).mean for group in groups])
    else:
        low, level, high = deciles(values)
        spread, variety, profile = (high - low) / DECILE_SPAN, np.r_[low, high], np.empty((1, 0))
    counts, n_ids = sizes.sum(axis=1), pc.count_distinct(picked.items["item_id"]).as_py()
    shares = rejected / (n_items + rejected), novel / n_items
    return Vitals(n_items, n_ids, *shares, interval, counts, sizes / counts[:, None], level, spread, variety, profile)
