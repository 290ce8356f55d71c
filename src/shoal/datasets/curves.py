"""Synthetic curves. Each generator returns a (count, length) array and the true clusters."""

from collections.abc import Sequence

import numpy as np

from shoal.engine.threads import slices


def from_templates(
    templates: np.ndarray, count: int, *, noise: float = 0.05, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Noisy copies of the rows of `templates`, each with its own level and size."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(templates), size=count)
    curves = np.empty((count, templates.shape[1]))
    for part in slices(count, 1 << 14):
        shapes = templates[labels[part]] + noise * rng.standard_normal(curves[part].shape, np.float32)
        curves[part] = shapes * rng.uniform(0.5, 2, (len(shapes), 1)) + rng.uniform(0.5, 1, (len(shapes), 1))
    return curves, labels


def peak_templates(hours: Sequence[float], length: int = 96, width: float = 1.0) -> np.ndarray:
    """A day with one peak at each of `hours`."""
    clock = np.arange(length) * 24 / length
    return np.exp(-0.5 * ((clock - np.array(hours)[:, None]) / width) ** 2)


def peaks(
    count: int, hours: Sequence[float] = (8, 13, 19), length: int = 96, *, noise: float = 0.05, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Days that differ only in the hour of their peak."""
    return from_templates(peak_templates(hours, length), count, noise=noise, seed=seed)


def ramps(count: int, length: int = 48, *, noise: float = 0.05, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Rising and falling lines."""
    rising = np.linspace(0, 1, length)
    return from_templates(np.stack([rising, rising[::-1]]), count, noise=noise, seed=seed)
