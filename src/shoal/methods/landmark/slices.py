"""Compact clusters by k-means, which suit data without gaps: there a graph's cuts would come and go."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads
from shoal.methods.results import Assignment
from shoal.numerics.choice.panel import Panel
from shoal.numerics.choice.scores import SMALL_SHARE
from shoal.numerics.graph.affinity import evidence_weights
from shoal.numerics.kmeans import kmeans
from shoal.numerics.neighbours.nearest import LandmarkIndex, find_nearest, index_landmarks, margins
from shoal.numerics.neighbours.small_groups import MIN_GROUP
from shoal.numerics.offsets import offsets_from, typical_extent
from shoal.numerics.sampling import Sample

ROWS = 5000
RESTARTS, SEARCH_RESTARTS = 24, 2  # For a count alone, and for each of several.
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


def slice_sample(sample: Sample, panel: Panel, *, counts: list[int], seed: int) -> list[tuple[Slices, np.ndarray]]:
    """For each count from 2, the slices of a graph that has one cluster, and their labels of the panel's rows.

    Where the density has small hills, each count also comes with a centre set aside for each of them.
    """
    middle, unit = typical_extent(sample.values[:ROWS])
    offsets, lengths = offsets_from(sample.values[:ROWS], middle, unit)
    usual = lengths <= OUTLYING * np.quantile(lengths, 0.9)
    offsets, weights = offsets[usual], evidence_weights(sample.weights[:ROWS][usual])

    def centres_for(count: int) -> np.ndarray:
        partition = kmeans(offsets, weights, count, seed=seed, restarts=SEARCH_RESTARTS if counts[1:] else RESTARTS)
        return middle + unit * partition.centres[np.unique(partition.labels)].astype(np.float64)

    def slices(centres: np.ndarray) -> tuple[Slices, np.ndarray]:
        index = index_landmarks(centres)
        return Slices(index, 0, 0), find_nearest(panel.rows, index, 1).indices[:, 0]

    plain = [count for count in counts if 2 <= count <= len(offsets)]
    aside = [(count - len(own), own) for count in plain if 0 < len(own := _small_hill_centres(panel, count)) < count]
    needed = sorted({*plain, *(rest for rest, _ in aside)})
    found = dict(zip(needed, in_threads(centres_for, needed), strict=True))
    tried = [found[count] for count in plain] + [np.vstack([found[rest], own]) for rest, own in aside]
    return [slices(centres) for centres in tried if len(centres) > 1]


def assign_to_slices(block: Rows, assignment: Assignment, slices: Slices) -> Assignment:
    """Confidence is how much nearer the row's centre is than the next."""
    nearest = find_nearest(block.values, slices.centres, 2)
    inside = assignment.labels == slices.cluster
    labels = np.where(inside, slices.first_label + nearest.indices[:, 0], assignment.labels)
    return Assignment(labels, np.where(inside, margins(nearest), assignment.confidence), assignment.misfit)
