"""What a run's data was like, in the few figures by which later data is checked."""

import numpy as np

from shoal.engine.records import record
from shoal.numerics.moments import quantiles_by_label

DECILES = [0.1, 0.5, 0.9]
DECILE_SPAN = 2.56  # Between the outer deciles of a normal distribution, in deviations.
PROFILE_POINTS = 48  # For each channel.
LEAST_ITEMS = 5  # Of an id. Fewer show no usual level.
FAR_RATIO, FAR_DEVIATIONS = 3.0, 4.0  # A level is far from an id's usual one if it passes both.


@record
class Vitals:
    """The arrays' first row is of all the sampled items, and each further row of one date's."""

    n_items: int
    n_ids: int
    rejected: float  # The share of the items.
    novel: float
    interval: float | None  # Between readings: in seconds, or as the time column counts.
    counts: np.ndarray  # (rows,) sampled items
    shares: np.ndarray  # (rows, labels + 1), with the unassigned last
    level: np.ndarray  # (rows, columns): the median value, or for curves the median mean absolute value
    spread: np.ndarray  # (rows, columns): the values' deviation, or for curves the median of their own
    variety: np.ndarray  # (2, columns): for curves, the deviations of the logarithms of both. Else the outer deciles.
    profile: np.ndarray  # (rows, points): the mean of the normalised curves


@record
class IdLevels:
    """The usual logarithm of each id's level."""

    hashes: np.ndarray  # Sorted.
    centre: np.ndarray
    reach: np.ndarray

    @classmethod
    def learn(cls, hashes: np.ndarray, levels: np.ndarray) -> "IdLevels":
        known, owners, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        enough = counts >= LEAST_ITEMS
        low, centre, high = quantiles_by_label(levels[:, None], owners, len(known), DECILES)[:, enough, 0]
        reach = np.maximum(np.log(FAR_RATIO), FAR_DEVIATIONS * (high - low) / DECILE_SPAN)
        return cls(known[enough], centre.astype(np.float32), reach.astype(np.float32))

    def novelty(self, hashes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """1 or more for a level far from its id's. It is 0 for an id that the fit did not know."""
        if not len(self.hashes):
            return np.zeros(len(hashes), np.float32)
        places = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        distances = np.abs(levels - self.centre[places]) / self.reach[places]
        return np.where(self.hashes[places] == hashes, distances, 0).astype(np.float32)
