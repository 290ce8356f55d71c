"""The inner-product method beside k-means."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import curve_sets
from benchmarks.estimators import beside_faiss
from benchmarks.harness import Figure, baselines, extra_memory, seconds, speedup
from shoal import InnerProductClustering
from shoal.datasets.curves import peaks
from shoal.engine.blocks import Curves
from shoal.estimators.curves import end_to_end
from shoal.numerics.prepare.normalise import normalise
from shoal.numerics.prepare.resample import resample


def unit_curves(curves: list[np.ndarray]) -> np.ndarray:
    """Resampled and normalised as Shoal does it."""
    values, offsets = end_to_end(curves, "curve")
    return normalise(resample(Curves(values, offsets), length=max(map(len, curves))), mode="center-unit").matrix


def accuracy(data: Path) -> Iterator[Figure]:
    listed = baselines(data, "curves", "k-means", "ari_known_k")
    scores = {}
    for name, curves, truth in curve_sets(data / "curves"):
        count = len(set(truth))
        found = {
            "refined": InnerProductClustering(count).fit_predict(curves),
            "patent": InnerProductClustering(count, variant="patent").fit_predict(curves),
            "refined, count on auto": InnerProductClustering().fit_predict(curves),
            "KMeans": KMeans(count, n_init=10, random_state=0).fit_predict(unit_curves(curves)),
        }
        scores[name] = {label: adjusted_rand_score(truth, labels) for label, labels in found.items()}
    table = pd.DataFrame(scores).T
    peer = table.pop("KMeans").mean()
    for label, mean in table.mean().items():
        yield Figure(
            f"Mean ARI on {len(table)} curve sets, {label}", f"{mean:.3f}", f"KMeans {peer:.3f}", f"{mean / peer:.2f}x"
        )
    both = table.index.intersection(list(listed))
    mean, peer = table.loc[both, "refined"].mean(), np.mean([listed[name] for name in both])
    yield Figure(
        f"The {len(both)} with published scores, refined", f"{mean:.3f}", f"k-means {peer:.3f}", f"{mean / peer:.2f}x"
    )


def speed(data: Path | None) -> Iterator[Figure]:
    curves, truth = peaks(1_000_000, hours=(3, 6, 9, 12, 14, 16, 19, 22), noise=0.2)
    warm = InnerProductClustering().fit(curves[:20_000])
    grown = extra_memory(lambda: warm.fit(curves))  # First, before the allocator holds freed memory to reuse.
    yield Figure("1M x 96 curves: peak memory, the input's included", f"{1 + grown / curves.nbytes:.2f}x the input")
    unit = curves - curves.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    peer = KMeans(8, random_state=0)
    theirs = seconds(lambda: peer.fit(unit))
    for count in (8, "auto"):
        model = InnerProductClustering(count).fit(curves[:50_000])
        yield speedup(
            f"1M x 96 curves, count {count}", seconds(lambda model=model: model.fit(curves)), "KMeans", theirs
        )
        ours, peers = (adjusted_rand_score(truth, fitted.labels_) for fitted in (model, peer))
        yield Figure("ARI there", f"{ours:.3f}", f"KMeans {peers:.3f}")
    yield beside_faiss("The same, count 8", seconds(lambda: InnerProductClustering(8).fit(curves)), unit, truth)
