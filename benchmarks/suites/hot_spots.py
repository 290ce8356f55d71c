"""Hot-spots in synthetic cities, beside DBSCAN at its best setting."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.harness import Figure, seconds, speedup
from shoal import DataFieldClustering
from shoal.datasets.cities import city

CITIES = {
    "20,000 events": {},
    "5,000 events, small spots": {"background": 5000, "size": 50},
    "50,000 events": {"background": 50_000, "size": 200, "spots": 30},
    "20,000 events at 5,000 addresses": {"addresses": 5000},
}


def found_and_false(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The spots that a cluster matches with an intersection over union above 0.5, and the other clusters."""
    table = contingency_matrix(np.r_[-1, truth], np.r_[-1, labels])
    found = np.sum((table / (table.sum(axis=0) + table.sum(axis=1)[:, None] - table))[1:, 1:] > 0.5)
    return np.array([found, table.shape[1] - 1 - found])


def accuracy(data: Path) -> Iterator[Figure]:
    from dbscan import DBSCAN

    for (name, options), half in product(CITIES.items(), (0, 1)):
        cities = [city(**options, seed=seed) for seed in range(half, 10, 2)]
        planted = sum(truth.max() + 1 for _, truth in cities)
        settings = product((50, 100, 200), (10, 20, 40, 80, 160))
        theirs = [sum(found_and_false(truth, DBSCAN(x, *one)[0]) for x, truth in cities) for one in settings]
        best = max(theirs, key=lambda counts: counts[0] - counts[1])
        for radius in (None, 200):
            model = DataFieldClustering(spots=True, radius=radius)
            ours = sum(found_and_false(truth, model.fit_predict(x)) for x, truth in cities)
            what = f"Found of {planted}, and false: {name}, {('even', 'odd')[half]} seeds, radius {radius}"
            yield Figure(what, "{}, {}".format(*ours), "DBSCAN {}, {}".format(*best))


def speed(data: Path | None) -> Iterator[Figure]:
    from dbscan import DBSCAN

    points, truth = city(8_000_000, spots=40, size=50_000)
    # The peer slows down as min_points grows, so it is timed with a small one.
    peer = seconds(lambda: DBSCAN(points, 200, 10), repeats=1)
    for options in ({"radius": 200, "min_points": 10}, {"radius": 200}, {"spots": True}):
        model = DataFieldClustering(**options)
        model.fit(points[::30])
        yield speedup(f"10M fixes, {options}", seconds(lambda model=model: model.fit(points)), "dbscan", peer)
    yield Figure("Found of 40 there, and false", "{}, {}".format(*found_and_false(truth, model.labels_)))
