"""The data-field method beside HDBSCAN and the `dbscan` package."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, f1_score

from benchmarks.data import row_sets
from benchmarks.harness import Figure, baselines, seconds, speedup
from benchmarks.point_scores import growth, hard_sets, mean_beside, score
from shoal import DataFieldClustering
from shoal.datasets.points import moons

DBSCAN_RADIUS, DBSCAN_ROWS = 0.02, 100  # A fast setting that finds the two moons.


def _hdbscan(points: np.ndarray) -> np.ndarray:
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(min_cluster_size=15, copy=True).fit_predict(points)


def accuracy(data: Path) -> Iterator[Figure]:
    listed = baselines(data, "points", "HDBSCAN", "ari_unknown_k")
    public = [found for found in row_sets(data / "points") if found[0] in listed and found[1].shape[1] <= 3]
    for variant in ("refined", "patent"):
        model = DataFieldClustering(variant=variant)
        ours = [score(truth, model.fit_predict(points)) for _, points, truth in public]
        what = f"Mean ARI on {len(public)} public sets of up to 3 columns, {variant}"
        yield mean_beside(what, ours, "HDBSCAN", [listed[name] for name, _, _ in public])

    methods = DataFieldClustering().fit_predict, _hdbscan
    synthetic = [found for found in hard_sets() if found[1].shape[1] <= 3]
    ours, theirs = ([score(truth, method(points)) for _, points, truth in synthetic] for method in methods)
    yield mean_beside(f"Mean ARI on {len(synthetic)} synthetic hard sets", ours, "HDBSCAN", theirs)
    for name, points, truth in public:
        if "chameleon" in name:
            ours, theirs = ([f1_score(truth == "noise", method(points) < 0)] for method in methods)
            yield mean_beside(f"F1 of the noise label, {name}", ours, "HDBSCAN", theirs)


def speed(data: Path | None) -> Iterator[Figure]:
    from dbscan import DBSCAN

    points, truth = moons(1_000_000)
    model, theirs = DataFieldClustering().fit(points), DBSCAN(points, DBSCAN_RADIUS, DBSCAN_ROWS)[0]
    taken = seconds(lambda: model.fit(points), repeats=5)
    yield speedup("1M two moons", taken, "dbscan", seconds(lambda: DBSCAN(points, DBSCAN_RADIUS, DBSCAN_ROWS)))
    ours, peers = ([adjusted_rand_score(truth, labels)] for labels in (model.labels_, theirs))
    yield mean_beside("ARI there", ours, "dbscan", peers)
    yield from growth(model, points, taken)
