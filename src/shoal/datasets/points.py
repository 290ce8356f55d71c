"""Synthetic tables of points. Each generator returns the rows and their true clusters."""

import numpy as np

from shoal.engine.threads import slices


def blobs(
    count: int, columns: int = 2, clusters: int = 3, *, gap: float = 10.0, seed: int = 0, dtype: type = np.float64
) -> tuple[np.ndarray, np.ndarray]:
    """Round Gaussian clusters of spread 1, the nearest two centres `gap` apart."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(clusters, columns))
    if clusters > 1:
        apart = np.linalg.norm(centres[:, None] - centres, axis=2)
        centres *= gap / apart[np.triu_indices(clusters, 1)].min()
    labels = rng.integers(clusters, size=count)
    points: np.ndarray = np.empty((count, columns), dtype)
    for part in slices(count, 1 << 16):
        points[part] = centres[labels[part]] + rng.standard_normal(points[part].shape, np.float32)
    return points, labels


def moons(count: int, *, noise: float = 0.07, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Two interleaved half circles of radius 1."""
    rng = np.random.default_rng(seed)
    labels, angles = rng.integers(2, size=count), rng.uniform(0, np.pi, count)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(labels[:, None] == 0, arc, [1.0, 0.5] - arc) + rng.normal(0, noise, (count, 2)), labels
