"""The landmark method beside published landmark methods, KMeans and SpectralClustering."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from benchmarks.data import row_sets
from benchmarks.estimators import beside_faiss
from benchmarks.harness import Figure, baselines, extra_memory, seconds, speedup
from shoal import LandmarkSpectralClustering
from shoal.datasets.points import blobs, moons

SEEDS = 5


def accuracy(data: Path) -> Iterator[Figure]:
    listed = {peer: baselines(data, "points_large", peer, "nmi_max_known_k") for peer in ("LSC-K", "U-SENC")}
    for name, points, truth in row_sets(data / "points_large"):
        peers = ", ".join(f"{peer} {scores[name]:.3f}" for peer, scores in listed.items() if name in scores)
        for variant in ("refined", "patent"):
            make = partial(LandmarkSpectralClustering, len(set(truth)), variant=variant)
            found = [make(random_state=seed).fit_predict(points) for seed in range(SEEDS)]
            mean = np.mean([normalized_mutual_info_score(truth, labels, average_method="max") for labels in found])
            yield Figure(f"NMI on {name}, {variant}, mean of {SEEDS} seeds", f"{mean:.3f}", peers)
    scores = []
    for _, points, truth in row_sets(data / "points"):
        kept = truth != "noise"
        found = [LandmarkSpectralClustering(count).fit_predict(points) for count in (len(set(truth[kept])), "auto")]
        scores.append([adjusted_rand_score(truth[kept], labels[kept]) for labels in found])
    given, auto = np.mean(scores, axis=0)
    yield Figure(f"Mean ARI on {len(scores)} point sets, count given", f"{given:.3f}")
    yield Figure("The same, count on auto", f"{auto:.3f}", "", f"{auto - given:+.3f}")


def _mnist(points: np.ndarray) -> Iterator[Figure]:
    from sklearn.cluster import KMeans, SpectralClustering

    model = LandmarkSpectralClustering(10).fit(points)
    ours = seconds(lambda: model.fit(points))
    yield speedup("MNIST", ours, "KMeans", seconds(lambda: KMeans(10, random_state=0).fit(points)))
    peer = SpectralClustering(10, affinity="nearest_neighbors", eigen_solver="amg", random_state=0)
    yield speedup("MNIST", ours, "SpectralClustering", seconds(lambda: peer.fit(points), repeats=1))


def _millions(count: int = 1_000_000) -> Iterator[Figure]:
    from sklearn.cluster import KMeans

    points, truth = moons(count)
    model = LandmarkSpectralClustering(2).fit(points)
    yield Figure("1M two moons", f"{seconds(lambda: model.fit(points)):.3g} s")
    yield Figure("ARI there", f"{adjusted_rand_score(truth, model.labels_):.3f}")
    points, truth = blobs(10 * count, 32, 10)
    model, peer, first = LandmarkSpectralClustering(10), KMeans(10, random_state=0), points[:count]
    ours = seconds(lambda: model.fit(first))
    yield speedup("1M x 32 blobs", ours, "KMeans", seconds(lambda: peer.fit(first)))
    scores = [adjusted_rand_score(truth[:count], fitted.labels_) for fitted in (model, peer)]
    yield Figure("ARI there", f"{scores[0]:.3f}", f"KMeans {scores[1]:.3f}")
    yield beside_faiss("1M x 32 blobs", ours, first, truth[:count])
    yield Figure("predict there", f"{seconds(lambda: model.predict(first)):.3g} s")
    grown, longer = extra_memory(lambda: model.fit(points)), seconds(lambda: model.fit(points), repeats=1)
    yield Figure("10M x 32 blobs", f"{longer:.3g} s", "", f"{longer / ours:.3g}x the time of 1M")
    yield Figure("Peak memory there, beyond the input's", f"{grown / 1e9:.2f} GB")


def speed(data: Path | None) -> Iterator[Figure]:
    yield from _millions()
    for name, points, _ in row_sets(data / "points_large") if data else []:
        if name == "MNIST":
            yield from _mnist(points)
