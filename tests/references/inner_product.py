"""CN105426906 step by step, on the m x m matrix."""

import numpy as np


def stretch(curve, length):
    return np.interp(np.linspace(0, 1, length), np.linspace(0, 1, len(curve)), curve)


def inner_product(curves, normalize, energy=0.9, count=None):
    length = max(map(len, curves))
    rows = np.array([stretch(curve, length) for curve in curves])
    if normalize == "center-unit":
        rows = rows - rows.mean(axis=1, keepdims=True)
    if normalize != "none":
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(rows @ rows.T)
    eigenvalues, vectors = eigenvalues[::-1], vectors[:, ::-1]
    if count is None:
        count = next(s for s in range(1, len(rows) + 1) if eigenvalues[:s].sum() >= energy * eigenvalues.sum())
    representatives = [rows.T @ vectors[:, i] / np.sqrt(eigenvalues[i]) for i in range(count)]
    return np.array([np.argmax([abs(row @ v) for v in representatives]) for row in rows]), eigenvalues
