"""One score for any partition of the panel: silhouette + modularity + agreement with the density's valleys.

The silhouette (Rousseeuw, 1987) favours compact clusters, and modularity (Newman and Girvan, 2004, with Reichardt
and Bornholdt's resolution) those that keep neighbours together. In few dimensions the valleys outweigh both. In many,
a sample is too thin to show all the valleys, so they count for next to nothing.
"""

from functools import lru_cache

import numpy as np

from shoal.engine.records import record
from shoal.engine.threads import in_threads
from shoal.numerics.choice.panel import Panel, nearest_rows
from shoal.numerics.kmeans import kmeans
from shoal.numerics.neighbours.small_groups import MIN_GROUP
from shoal.numerics.quality import pairwise_distances, silhouettes, without_noise

MODULARITY_WEIGHT = 0.75
VALLEY_WEIGHT = 4.0  # More than the other two can differ by.
NOISE_WEIGHT = 0.1  # Enough to settle a near tie for the partition that marks the background.
SMALL_SHARE = 0.1  # Of an even share. A smaller cluster is scored apart, or it would lend the rest its distance.
CLEAR_SILHOUETTE = 0.5  # Kaufman and Rousseeuw's (1990) "reasonable structure".
SMALL_GROUP_GAIN, ODD_ROWS_COST = 0.05, 0.2
CLOUD_COUNTS = (2, 3, 4, 6, 9)
CLOUD_MARGIN = 0.5  # Over the root of the number of rows: how much a cloud's score varies by chance.


@record
class Score:
    silhouette: float
    modularity: float
    valleys: float  # The agreement with them, from 0 to 1.
    noise: float  # The agreement on which rows are background, likewise.
    small_groups: float
    total: float

    def parts(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if name != "total"}


def _modularity(neighbours: np.ndarray, labels: np.ndarray, resolution: float) -> float:
    shares = np.bincount(labels) / len(labels)
    together = np.count_nonzero(labels[neighbours] == labels[:, None]) / max(neighbours.size, 1)
    return float(together - resolution * shares @ shares)


def _entropy(shares: np.ndarray) -> float:
    return float(-shares[shares > 0] @ np.log(shares[shares > 0]))


def _agreement(hills: np.ndarray, labels: np.ndarray) -> float:
    """Normalised mutual information, over the rows that lie on a hill."""
    # A cluster may be too small to have shown as a hill of its own.
    unseen = (np.bincount(labels)[labels] < MIN_GROUP) & (np.bincount(hills + 1)[hills + 1] >= MIN_GROUP)
    on_hill = (hills >= 0) & ~unseen
    if not on_hill.any():
        return 0.0
    joint = np.zeros((hills.max() + 1, labels.max() + 1))
    np.add.at(joint, (hills[on_hill], labels[on_hill]), 1 / np.count_nonzero(on_hill))
    of_hills, of_labels = _entropy(joint.sum(axis=1)), _entropy(joint.sum(axis=0))
    shared = of_hills + of_labels - _entropy(joint.ravel())
    # With more clusters than hills some hill must be cut, and chipping a little off it is no better than halving it.
    surplus = np.log(np.count_nonzero(joint.any(axis=0)) / np.count_nonzero(joint.any(axis=1)))
    if surplus > 0:
        of_labels = max(of_labels, of_hills + surplus)
    return float(np.clip(2 * shared / max(of_hills + of_labels, 1e-6), 0, 1))


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Jaccard's index of two sets of marked rows."""
    return float(np.count_nonzero(first & second) / max(int(np.count_nonzero(first | second)), 1))


@lru_cache(maxsize=1024)
def _score_even_cloud(rows: int, columns: int, resolution: float) -> tuple[float, float]:
    """The silhouette and modularity of the best slices of an even cloud: what one cluster is worth.

    As in the gap statistic (Tibshirani, Walther and Hastie, 2001). A bell-shaped cloud scores less.
    """
    cloud = np.random.default_rng(0).random((rows, columns), np.float32) - np.float32(0.5)
    distances, neighbours = pairwise_distances(cloud), nearest_rows(cloud).indices[:, 1:]
    found = [(0.0, 1 - resolution)]  # Left whole, which in many dimensions beats any slices.
    for count in (count for count in CLOUD_COUNTS if count <= max(2, rows // 3)):
        labels = kmeans(cloud, np.ones(rows), count, seed=0, restarts=1).labels
        found.append((float(silhouettes(distances, labels).mean()), _modularity(neighbours, labels, resolution)))
    silhouette, modularity = max(found, key=lambda scores: scores[0] + MODULARITY_WEIGHT * scores[1])
    return silhouette + CLOUD_MARGIN / rows**0.5, modularity


def _score(panel: Panel, distances: np.ndarray, marked: np.ndarray, labels: np.ndarray, count: int) -> Score:
    """`marked` is the rows called noise, which have the nearest cluster in `labels`."""
    sizes, widths = np.bincount(labels), silhouettes(distances, labels)
    small = sizes < SMALL_SHARE * sizes.mean()
    stands_apart = (sizes >= MIN_GROUP) & (np.bincount(labels, widths) >= CLEAR_SILHOUETTE * sizes)
    small_groups = float(np.where(stands_apart, SMALL_GROUP_GAIN, -ODD_ROWS_COST)[small].sum())
    small_groups -= ODD_ROWS_COST * max(count - len(sizes), 0)  # Too small to be on the panel at all.
    if np.count_nonzero(~small) == 1:
        rows = int(float(f"{len(labels):.2g}"))  # Rounded, so that groups of like size share a cloud.
        silhouette, modularity = _score_even_cloud(rows, panel.cloud_columns, panel.resolution)
    else:
        silhouette = float(widths[~small[labels]].mean())
        modularity = _modularity(panel.neighbours, labels, panel.resolution)
    valleys, noise = _agreement(panel.hills, labels), _overlap(marked, panel.hills < 0)
    by_shape = silhouette + MODULARITY_WEIGHT * modularity
    by_density = panel.valley_trust * (VALLEY_WEIGHT * valleys + NOISE_WEIGHT * noise)
    return Score(silhouette, modularity, valleys, noise, small_groups, by_shape + by_density + small_groups)


def score_partitions(panel: Panel, partitions: list[tuple[np.ndarray, int]]) -> list[Score]:
    """Each partition is (n,) labels of the panel's rows, with -1 for noise, and its count."""
    distances = pairwise_distances(panel.points)

    def score(partition: tuple[np.ndarray, int]) -> Score:
        labels, count = partition
        return _score(panel, distances, labels < 0, without_noise(distances, labels), count)

    return in_threads(score, partitions)
