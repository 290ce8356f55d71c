"""The estimator of each `--method` name, and the fastest peer."""

from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import shoal
from benchmarks.harness import Figure, seconds, speedup
from shoal.methods.registry import METHODS


def estimator_for(method: str, **params: Any) -> Any:
    exported = (getattr(shoal, name) for name in shoal.__all__)
    return next(found for found in exported if issubclass(found, METHODS[method].load()))(**params)


def beside_faiss(what: str, ours: float, rows: np.ndarray, truth: np.ndarray) -> Figure:
    """Its k-means is given float32 rows and the count. It trains on 256 rows a centre, best of five."""
    import faiss

    peer, rows, labels = faiss.Kmeans(rows.shape[1], len(set(truth)), nredo=5), rows.astype(np.float32), []
    theirs = seconds(lambda: labels.append((peer.train(rows), peer.assign(rows)[1])[1]))
    return speedup(what, ours, f"faiss (ARI {adjusted_rand_score(truth, labels[-1]):.3f})", theirs)
