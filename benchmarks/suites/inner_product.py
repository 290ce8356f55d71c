"""The inner-product method beside k-means."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import curve_sets
from benchmarks.harness import Figure, baselines, extra_memory, seconds, speedup
from shoal import InnerProductClustering
from shoal.datasets.curves import peaks


def accuracy(data: Path) -> Iterator[Figure]:
    listed = baselines(data, "curves", "k-means", "ari_known_k")
    scores: dict[str, list[float]] = {"refined": [], "patent": [], "auto": [], "k-means": []}
    for name, curves, truth in curve_sets(data / "curves"):
        if name not in listed:
            continue
        count = len(set(truth))
        settings = {
            "refined": {"n_clusters": count},
            "patent": {"n_clusters": count, "variant": "patent"},
            "auto": {},
        }
        for label, params in settings.items():
            scores[label].append(
                adjusted_rand_score(truth, InnerProductClustering(**params).fit_predict(curves))
            )
        scores["k-means"].append(listed[name])
    peer = np.mean(scores.pop("k-means"))
    for label, found in scores.items():
        what = "refined, count on auto" if label == "auto" else f"{label}, count given"
        mean = np.mean(found)
        yield Figure(
            f"Mean ARI on {len(found)} curve sets, {what}",
            f"{mean:.3f}",
            f"k-means {peer:.3f}",
            f"{mean / peer:.2f}x",
        )


def speed(data: Path | None) -> Iterator[Figure]:
    curves, truth = peaks(1_000_000, hours=(3, 6, 9, 12, 14, 16, 19, 22), noise=0.2)
    unit = curves - curves.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    peer = KMeans(8, random_state=0)
    theirs = seconds(lambda: peer.fit(unit))
    for count in (8, "auto"):
        model = InnerProductClustering(count).fit(curves[:50_000])
        grown = extra_memory(lambda model=model: model.fit(curves))
        yield speedup(
            f"1M x 96 curves, count {count}", seconds(lambda model=model: model.fit(curves)), "KMeans", theirs
        )
        ours, peers = (adjusted_rand_score(truth, fitted.labels_) for fitted in (model, peer))
        yield Figure("ARI there", f"{ours:.3f}", f"KMeans {peers:.3f}")
        yield Figure("Peak memory, the input's included", f"{1 + grown / curves.nbytes:.2f}x the input")
