"""The shape method beside k-Shape, KASBA and KMeans."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import curve_sets
from benchmarks.estimators import beside_faiss
from benchmarks.harness import Figure, baselines, extra_memory, seconds, speedup
from shoal import ShapeClustering
from shoal.datasets.curves import peaks
from shoal.engine.threads import slices


def shifted_patterns(count: int, length: int, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic curves that need the form view: a pattern per cluster, shifted, stretched and noisy."""
    rng = np.random.default_rng(0)
    clock = np.linspace(-0.5, 0.5, length)
    fine = np.linspace(-1, 1, 4 * length)
    waves = np.cos(np.arange(1, 13)[:, None] * 2 * np.pi * fine + rng.uniform(0, 2 * np.pi, (clusters, 12, 1)))
    patterns = np.sum(rng.normal(size=(clusters, 12, 1)) * waves, axis=1) * np.exp(-((fine / 0.25) ** 2))
    truth, curves = rng.integers(clusters, size=count), np.empty((count, length))
    for part in slices(count, 1 << 14):
        shape = (len(truth[part]), 1)
        times = clock * rng.uniform(0.9, 1.1, shape) + rng.uniform(-0.15, 0.15, shape)
        places = ((times + 1) / 2 * len(fine)).astype(int)
        curves[part] = patterns[truth[part, None], places] + rng.normal(0, 0.2, times.shape)
    return curves, truth


def standardised(curves: np.ndarray) -> np.ndarray:
    return (curves - curves.mean(axis=1, keepdims=True)) / curves.std(axis=1, keepdims=True)


def accuracy(data: Path) -> Iterator[Figure]:
    listed = baselines(data, "curves", "k-Shape", "ari_known_k")
    for folder in ("curves", "curves_multi"):
        rows = []
        for name, curves, truth in curve_sets(data / folder):
            if folder == "curves" and name not in listed:
                continue
            given, auto = (ShapeClustering(count).fit(curves) for count in (len(set(truth)), "auto"))
            scores = [adjusted_rand_score(truth, model.labels_) for model in (given, auto)]
            rows.append([*scores, auto.n_clusters_ == 1, listed.get(name, np.nan)])
        given, auto, single, peer = np.mean(rows, axis=0)
        beside = () if np.isnan(peer) else (f"k-Shape {peer:.3f}", f"{given / peer:.2f}x")
        yield Figure(f"Mean ARI on {len(rows)} sets of {folder}, count given", f"{given:.3f}", *beside)
        yield Figure(f"The same, count on auto (one cluster on {round(single * len(rows))})", f"{auto:.3f}")
    curves, truth = peaks(600, (10, 12, 14), noise=0.1)
    score = adjusted_rand_score(truth, ShapeClustering().fit_predict(curves))
    yield Figure("ARI on peaks two hours apart, count on auto", f"{score:.3f}")


def _beside_elastic_peers(count: int = 2000) -> Iterator[Figure]:
    from aeon.clustering import KASBA
    from tslearn.clustering import KShape

    curves, truth = shifted_patterns(count, 128, 14)
    model, scaled = ShapeClustering(14).fit(curves), standardised(curves)
    ours = seconds(lambda: model.fit(curves))
    for make in (KASBA, KShape):
        make(n_clusters=2, max_iter=2, random_state=0).fit(scaled[:20])  # Compiles it.
        peer = make(n_clusters=14, random_state=0)
        theirs = seconds(lambda peer=peer: peer.fit(scaled), repeats=1)
        yield speedup(f"{count:,} x 128 shifted curves in 14 clusters", ours, make.__name__, theirs)
        scores = [adjusted_rand_score(truth, fitted.labels_) for fitted in (model, peer)]
        yield Figure("ARI there", f"{scores[0]:.3f}", f"{make.__name__} {scores[1]:.3f}")


def _at_scale(what: str, curves: np.ndarray, truth: np.ndarray) -> Iterator[Figure]:
    from sklearn.cluster import KMeans

    fifth, count = curves[: len(curves) // 5], len(set(truth))
    model, peer, scaled = ShapeClustering(count), KMeans(count, random_state=0), standardised(fifth)
    small = extra_memory(lambda: model.fit(fifth))
    ours = seconds(lambda: model.fit(fifth))
    yield speedup(f"{len(fifth):,} x 96 {what}", ours, "KMeans", seconds(lambda: peer.fit(scaled)))
    scores = [adjusted_rand_score(truth[: len(fifth)], fitted.labels_) for fitted in (model, peer)]
    yield Figure("ARI there", f"{scores[0]:.3f}", f"KMeans {scores[1]:.3f}")
    yield beside_faiss("The same", ours, scaled, truth[: len(fifth)])
    large, longer = extra_memory(lambda: model.fit(curves)), seconds(lambda: model.fit(curves), repeats=1)
    yield Figure("Five times as many", f"{longer:.3g} s", "", f"{longer / ours:.2g}x the time")
    yield Figure("Peak memory beyond the input's, for both", f"{small / 1e9:.2f} and {large / 1e9:.2f} GB")


def speed(data: Path | None) -> Iterator[Figure]:
    yield from _at_scale("peaks", *peaks(1_000_000, (3, 6, 9, 12, 14, 16, 19, 22), noise=0.2))
    yield from _at_scale("shifted curves", *shifted_patterns(1_000_000, 96, 8))
    yield from _beside_elastic_peers()
