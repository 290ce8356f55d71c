"""Compact clusters by k-means, which suit data without gaps: there a graph's cuts would come and go."""

from functools import partial

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads
from shoal.methods.results import Assignment
from shoal.numerics.choice.panel import Panel
from shoal.numerics.choice.scores import SMALL_SHARE
from shoal.numerics.graph.affinity import evidence_weights
from shoal.numerics.kmeans import TOLERANCE, Partition, kmeans_runs, lloyd
from shoal.numerics.neighbours.nearest import LandmarkIndex, find_nearest, index_landmarks, margins
from shoal.numerics.neighbours.small_groups import MIN_GROUP
from shoal.numerics.offsets import offsets_from, typical_extent
from shoal.numerics.sampling import Sample

ROWS = 5000
RESTARTS, SEARCH_RESTARTS = 24, 2  # For a count alone, and for each of several.
ROUNDS = ((12, TOLERANCE), (4, 1e-6))  # How many of those go on over the whole sample, and how far.
CATCHING_UP = 1.01  # A run with more than this times the best one's inertia will not win.
OUTLYING = 3.0  # Times the ninth decile of the distances from the middle. A row beyond would take a centre.


@record
class Slices:
    """Splits one of the graph's clusters by the nearest centre."""

    centres: LandmarkIndex
    cluster: int
    first_label: int


def _small_hill_centres(panel: Panel, count: int) -> np.ndarray:
    """(h, d). k-means would rather halve a large cluster than spend a centre on one of these."""
    sizes = np.bincount(panel.hills + 1)[1:]
    small = np.flatnonzero((sizes >= MIN_GROUP) & (sizes < SMALL_SHARE * len(panel.hills) / count))
    centres = [panel.rows[np.flatnonzero(panel.hills == hill)].mean(axis=0, dtype=np.float64) for hill in small]
    return np.reshape(centres, (len(small), panel.rows.shape[1]))


@record
class Cloud:
    """A sample's rows near the origin, without the outlying ones."""

    middle: np.ndarray
    unit: float
    offsets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, sample: Sample, rows: int | None = None) -> "Cloud":
        middle, unit = typical_extent(sample.values[:ROWS])
        offsets, lengths = offsets_from(sample.values[:rows], middle, unit)
        usual = lengths <= OUTLYING * np.quantile(lengths, 0.9)
        return cls(middle, unit, offsets[usual], evidence_weights(sample.weights[:rows][usual]))

    def offsets_of(self, centres: np.ndarray) -> np.ndarray:
        return offsets_from(centres, self.middle, self.unit)[0]

    def centres_of(self, partition: Partition) -> np.ndarray:
        return self.middle + self.unit * partition.centres[np.unique(partition.labels)].astype(np.float64)


@record
class Slicing:
    """A proposal by k-means."""

    rivals: list[np.ndarray]  # (k, d) centres, the best first. More rows may change their order.
    is_final: bool  # Whether the first is to be taken as it is.
    labels: np.ndarray  # Of the panel's rows.

    @classmethod
    def of(cls, rivals: list[np.ndarray], panel: Panel, *, is_final: bool) -> "Slicing":
        return cls(rivals, is_final, find_nearest(panel.rows, index_landmarks(rivals[0]), 1).indices[:, 0])

    @property
    def count(self) -> int:
        return len(self.rivals[0])


def _contenders(runs: list[Partition], most: int) -> list[Partition]:
    """One of each distinct run, the best first."""
    best = min(run.inertia for run in runs)
    distinct = {f"{run.inertia:.6g}": run for run in reversed(runs) if run.inertia <= CATCHING_UP * best}
    return sorted(distinct.values(), key=lambda run: run.inertia)[:most]


def slice_sample(sample: Sample, panel: Panel, *, counts: list[int], seed: int) -> list[Slicing]:
    """For each count from 2. Where the density has small hills, each also comes with a centre set aside for them."""
    cloud, restarts = Cloud.of(sample, ROWS), SEARCH_RESTARTS if counts[1:] else RESTARTS

    def rivals_for(count: int) -> list[np.ndarray]:
        runs = kmeans_runs(cloud.offsets, cloud.weights, count, seed=seed, restarts=restarts)
        return [cloud.centres_of(run) for run in _contenders(runs, ROUNDS[0][0])]

    plain = [count for count in counts if 2 <= count <= len(cloud.offsets)]
    aside = [(count - len(own), own) for count in plain if 0 < len(own := _small_hill_centres(panel, count)) < count]
    needed = sorted({*plain, *(rest for rest, _ in aside)})
    found = dict(zip(needed, in_threads(rivals_for, needed), strict=True))
    tried = [Slicing.of(found[count], panel, is_final=False) for count in plain]
    tried += [Slicing.of([np.vstack([found[rest][0], own])], panel, is_final=True) for rest, own in aside]
    return [slicing for slicing in tried if slicing.count > 1]


def settle_centres(cloud: Cloud, rivals: list[np.ndarray]) -> np.ndarray:
    """The best of `rivals` once they have converged. Without gaps, that takes long and decides which seeds agree."""
    starts = [cloud.offsets_of(centres) for centres in rivals]
    for most, tolerance in ROUNDS:
        improve = partial(lloyd, cloud.offsets, cloud.weights, iterations=200, tolerance=tolerance)
        runs = _contenders(in_threads(improve, starts[:most]), most)
        starts = [run.centres for run in runs]
    return cloud.centres_of(runs[0])


def settle_slices(sample: Sample, slicing: Slicing) -> Slices:
    """Of a graph that has one cluster."""
    centres = slicing.rivals[0] if slicing.is_final else settle_centres(Cloud.of(sample), slicing.rivals)
    return Slices(index_landmarks(centres), 0, 0)


def assign_to_slices(block: Rows, assignment: Assignment, slices: Slices) -> Assignment:
    """Confidence is how much nearer the row's centre is than the next."""
    nearest = find_nearest(block.values, slices.centres, 2)
    inside = assignment.labels == slices.cluster
    labels = np.where(inside, slices.first_label + nearest.indices[:, 0], assignment.labels)
    return Assignment(labels, np.where(inside, margins(nearest), assignment.confidence), assignment.misfit)
