"""One score for any partition of the panel: silhouette + modularity + agreement with the density's valleys.

The silhouette (Rousseeuw, 1987) favours compact clusters, and modularity (Newman and Girvan, 2004, with Reichardt
and Bornholdt's resolution) those that keep neighbours together. In few dimensions the valleys outweigh both. In many,
a sample is too thin to show all the valleys, so they count for next to nothing.
"""

from dataclasses import replace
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
ODD_ROWS_COST = 0.2
SMALL_GROUP_GAIN = 0.01  # One that stands apart changes no other part of the score, so this settles the tie.
CHANCE_GAIN = 10.0  # Over the root of the number of rows: the share of k-means' leak that a cut can save by luck.
# A refit pays this for relabelling every item, up to a ceiling that a clearly better partition overcomes.
RELABELLING_COST, MOST_RELABELLING_COST = 0.3, 0.05
CLOUD_COUNTS = (2, 3, 4, 6, 9)
CLOUD_MARGIN = 0.5  # Over the root of the number of rows: how much a cloud's score varies by chance.


@record
class Score:
    silhouette: float
    modularity: float
    valleys: float  # The agreement with them, from 0 to 1.
    noise: float  # The agreement on which rows are background, likewise.
    small_groups: float
    leak: float  # Part of the modularity.
    total: float
    steadiness: float = 0.0
    continuity: float = 0.0

    def parts(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if name not in ("leak", "total")}


def _leak(neighbours: np.ndarray, labels: np.ndarray) -> float:
    """The share of the links between neighbours that leave their cluster. Those to noise do not."""
    ends = labels[neighbours]
    return float(np.count_nonzero((ends != labels[: len(neighbours), None]) & (ends >= 0)) / max(neighbours.size, 1))


def _modularity(leak: float, labels: np.ndarray, resolution: float) -> float:
    shares = np.bincount(labels) / len(labels)
    return float(1 - leak - resolution * shares @ shares)


def _entropy(shares: np.ndarray) -> float:
    return float(-shares[shares > 0] @ np.log(shares[shares > 0]))


def _agreement(hills: np.ndarray, labels: np.ndarray, trust: float) -> float:
    """Normalised mutual information, over the rows that lie on a hill.

    A valley that shows is there, but one that does not may be hidden. So with less `trust`, to split a hill costs less.
    """
    # A cluster may be too small to have shown as a hill of its own.
    unseen = (np.bincount(labels)[labels] < MIN_GROUP) & (np.bincount(hills + 1)[hills + 1] >= MIN_GROUP)
    on_hill = (hills >= 0) & ~unseen
    if not on_hill.any():
        return 0.0
    joint = np.zeros((hills.max() + 1, labels.max() + 1))
    np.add.at(joint, (hills[on_hill], labels[on_hill]), 1 / np.count_nonzero(on_hill))
    of_hills, of_labels = _entropy(joint.sum(axis=1)), _entropy(joint.sum(axis=0))
    shared = of_hills + of_labels - _entropy(joint.ravel())
    return float(np.clip(shared / max(of_hills + trust * (of_labels - of_hills) / 2, 1e-6), 0, 1))


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Jaccard's index of two sets of marked rows."""
    return float(np.count_nonzero(first & second) / max(int(np.count_nonzero(first | second)), 1))


def _relabelled(earlier: np.ndarray | None, proposed: np.ndarray) -> float:
    """The share of the rows known to the live model that change cluster, however the clusters are numbered."""
    if earlier is None:
        return 0.0
    from scipy.optimize import linear_sum_assignment

    both = np.zeros((earlier.max() + 1, proposed.max() + 1))
    np.add.at(both, (earlier[earlier >= 0], proposed[-len(earlier) :][earlier >= 0]), 1)
    return float(1 - both[linear_sum_assignment(both, maximize=True)].sum() / both.sum())


@lru_cache(maxsize=1024)
def _slice_even_cloud(rows: int, columns: int) -> list[tuple[np.ndarray, float, float]]:
    """For a few counts, the labels, silhouette and leak."""
    cloud = np.random.default_rng(0).random((rows, columns), np.float32) - np.float32(0.5)
    distances, neighbours = pairwise_distances(cloud), nearest_rows(cloud).indices[:, 1:]
    found = [(np.zeros(1, int), 0.0, 0.0)]  # Left whole, which in many dimensions beats any slices.
    for count in (count for count in CLOUD_COUNTS if count <= max(2, rows // 3)):
        labels = kmeans(cloud, np.ones(rows), count, seed=0, restarts=1).labels
        found.append((labels, float(silhouettes(distances, labels).mean()), _leak(neighbours, labels)))
    return found


def _score_even_cloud(panel: Panel) -> tuple[float, float]:
    """The silhouette and modularity of the best slices of an even cloud: what one cluster is worth.

    As in the gap statistic (Tibshirani, Walther and Hastie, 2001). A bell-shaped cloud scores less.
    """
    rows = int(float(f"{len(panel.points):.2g}"))  # Rounded, so that groups of like size share a cloud.
    closer = panel.crowding ** (-1 / panel.cloud_columns)  # Borders leak in proportion to the neighbours' distance.
    found = [
        (silhouette, _modularity(closer * leak, labels, panel.resolution))
        for labels, silhouette, leak in _slice_even_cloud(rows, panel.cloud_columns)
    ]
    silhouette, modularity = max(found, key=lambda scores: scores[0] + MODULARITY_WEIGHT * scores[1])
    return silhouette + CLOUD_MARGIN / rows**0.5, modularity


def _score(panel: Panel, distances: np.ndarray, proposed: np.ndarray, count: int) -> Score:
    marked = proposed[: len(distances)] < 0
    labels = without_noise(distances, proposed[: len(distances)])
    renumbered = np.full(proposed.max() + 2, -1)
    renumbered[proposed[: len(labels)][~marked]] = labels[~marked]
    leak = _leak(panel.neighbours, np.append(labels, renumbered[proposed[len(labels) :]]))
    sizes, widths = np.bincount(labels), silhouettes(distances, labels)
    small = sizes < SMALL_SHARE * sizes.mean()
    stands_apart = (sizes >= MIN_GROUP) & (np.bincount(labels, widths) >= CLEAR_SILHOUETTE * sizes)
    unseen = max(count - len(sizes), 0)  # Too small to be on the panel at all.
    small_groups = float(np.where(stands_apart, SMALL_GROUP_GAIN, -ODD_ROWS_COST)[small].sum()) - ODD_ROWS_COST * unseen
    if np.count_nonzero(~small) == 1:
        silhouette, modularity = _score_even_cloud(panel)
    else:
        silhouette, modularity = float(widths[~small[labels]].mean()), _modularity(leak, labels, panel.resolution)
    valleys, noise = _agreement(panel.hills, labels, 1), _overlap(marked, panel.hills < 0)
    by_shape = silhouette + MODULARITY_WEIGHT * modularity
    by_density = panel.valley_trust * (
        VALLEY_WEIGHT * _agreement(panel.hills, labels, panel.valley_trust) + NOISE_WEIGHT * noise
    )
    continuity = 0 - min(RELABELLING_COST * _relabelled(panel.earlier, proposed), MOST_RELABELLING_COST)
    total = by_shape + by_density + small_groups + continuity
    return Score(silhouette, modularity, valleys, noise, small_groups, leak, total, continuity=continuity)


def charge_unsteadiness(cut: Score, slices_leak: float, rows: int) -> Score:
    """A graph's cut that parts nearly as many neighbours as k-means does follows no gap, but the sample's accidents."""
    beyond_chance = (slices_leak - cut.leak) / max(slices_leak * CHANCE_GAIN / rows**0.5, 1e-9)
    charge = cut.leak * float(np.clip(1 - beyond_chance, 0, 1))
    return replace(cut, steadiness=0 - charge, total=cut.total - charge)


def score_partitions(panel: Panel, partitions: list[tuple[np.ndarray, int]]) -> list[Score]:
    """Each partition is labels of the panel's rows, with -1 for noise, and its count."""
    distances = pairwise_distances(panel.points)
    return in_threads(lambda partition: _score(panel, distances, *partition), partitions)
