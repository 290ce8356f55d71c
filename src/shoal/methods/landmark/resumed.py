"""Proposals that start from an earlier fit's labels, so that a refit moves no more rows than it must."""

import numpy as np

from shoal.methods.landmark.refined import assign_rows, graph_model
from shoal.methods.landmark.slices import Cloud, Slicing, settle_centres
from shoal.numerics.choice.panel import Panel
from shoal.numerics.graph.cuts import Grouping, refine_cut
from shoal.numerics.kmeans import lloyd, nearest_centre
from shoal.numerics.neighbours.nearest import LandmarkIndex, find_nearest, index_landmarks
from shoal.numerics.sampling import Sample

TRIES = 32  # Rows that are tried as the centre of a new cluster.


def _new_centre(cloud: Cloud, centres: np.ndarray, seed: int) -> np.ndarray:
    """(1, d): one more step of greedy k-means++."""
    gaps = nearest_centre(cloud.offsets, cloud.offsets_of(centres))[1]
    chances = gaps * cloud.weights + 1e-300
    tried = cloud.offsets[np.random.default_rng(seed).choice(len(gaps), TRIES, p=chances / chances.sum())]
    left = [np.minimum(gaps, nearest_centre(cloud.offsets, row[None])[1]) @ cloud.weights for row in tried]
    return cloud.middle + cloud.unit * tried[[np.argmin(left)]].astype(np.float64)


def resume_slices(sample: Sample, panel: Panel, *, counts: list[int], seed: int) -> list[Slicing]:
    """The earlier clusters' means; and from those, or those and one more, one round of k-means and all its rounds."""
    rows, labels = panel.labelled_earlier
    means = np.array([rows[labels == label].mean(axis=0, dtype=np.float64) for label in range(panel.earlier_count)])
    cloud = Cloud.of(sample)
    # A cluster of outlying rows has none in the cloud, which would take its centre away.
    owners = nearest_centre(cloud.offsets, cloud.offsets_of(means))[0]
    inside = np.bincount(owners, minlength=len(means)) > 0
    starts = [means[inside], np.vstack([means[inside], _new_centre(cloud, means, seed)])]
    tried = [means]
    for centres in starts:
        if len(centres) + np.count_nonzero(~inside) in counts:
            moved = lloyd(cloud.offsets, cloud.weights, cloud.offsets_of(centres), iterations=1)
            tried += [
                np.vstack([own, means[~inside]]) for own in (cloud.centres_of(moved), settle_centres(cloud, [centres]))
            ]
    tried = [centres for centres in tried if len(centres) in counts and len(centres) > 1]
    return [Slicing.of([centres], panel, is_final=True) for centres in tried]


def resume_cuts(
    graph: np.ndarray, index: LandmarkIndex, panel: Panel, *, counts: list[int], neighbors: int
) -> list[tuple[Grouping, np.ndarray]]:
    """Cuts from the earlier clusters, and from those and one of the rows that were new to them."""
    rows, labels = panel.labelled_earlier
    nearest, cuts = find_nearest(panel.rows, index, neighbors), []
    for taken in [labels >= 0, *([np.ones(len(labels), bool)] if labels.min() < 0 else [])]:
        closest = find_nearest(index.landmarks, index_landmarks(rows[taken]), 1).indices[:, 0]
        grouping = refine_cut(graph, labels[taken][closest])
        if int(grouping.labels.max()) + 1 in counts:
            cuts.append((grouping, assign_rows(nearest, graph_model(index, neighbors, grouping)).labels))
    return cuts
