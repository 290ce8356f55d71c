"""Seeded synthetic shapes that trip clustering methods: touching, nested, bridged, unequal and noisy."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

Groups = list[np.ndarray]


def _blob(rng: Generator, count: int, centre: ArrayLike, spread: ArrayLike) -> np.ndarray:
    return rng.normal(np.asarray(centre), np.asarray(spread), (count, np.size(centre)))


def _box(rng: Generator, count: int, low: ArrayLike, high: ArrayLike) -> np.ndarray:
    return rng.uniform(np.asarray(low), np.asarray(high), (count, np.size(low)))


def _ball(rng: Generator, count: int, centre: ArrayLike, outer: float, inner: float = 0.0) -> np.ndarray:
    width = np.size(centre)
    directions = rng.normal(size=(count, width))
    radii = rng.uniform(inner**width, outer**width, (count, 1)) ** (1 / width)
    return np.asarray(centre) + radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _arc(
    rng: Generator, count: int, radii: tuple[float, float], turns: tuple[float, float], spread: float
) -> np.ndarray:
    along = rng.random(count)
    angle, radius = 2 * np.pi * np.interp(along, [0, 1], turns), np.interp(along, [0, 1], radii)
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)] + rng.normal(0, spread, (count, 2))


def _scattered(rng: Generator, count: int, gap: float, width: int = 2) -> Groups:
    """Centres packed at random, at least `gap` apart."""
    centres = [np.zeros(width)]
    while len(centres) < count:
        tried = _ball(rng, 1, centres[rng.integers(len(centres))], 1.4 * gap, gap)[0]
        if np.linalg.norm(np.array(centres) - tried, axis=1).min() >= gap:
            centres.append(tried)
    return centres


def _worm(rng: Generator, count: int, start: np.ndarray) -> np.ndarray:
    heading = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.12, 100))
    path = np.cumsum(np.c_[np.cos(heading), np.sin(heading)], axis=0) / 12
    return start + path[rng.integers(100, size=count)] - path.mean(axis=0) + rng.normal(0, 0.3, (count, 2))


def _tilted(rng: Generator, count: int, centre: np.ndarray) -> np.ndarray:
    axes = np.linalg.qr(rng.normal(size=(len(centre), len(centre))))[0]
    return centre + _blob(rng, count, 0 * centre, rng.uniform(0.4, 1.4, len(centre))) @ axes


def _links(rng: Generator) -> Groups:
    first, second = (np.c_[_arc(rng, 500, (1, 1), (0, 1), 0.08), rng.normal(0, 0.08, 500)] for _ in range(2))
    return [first, second[:, [0, 2, 1]] + [1, 0, 0]]


def _assorted(rng: Generator) -> Groups:
    return [
        _arc(rng, 1500, (3, 3), (0.1, 0.9), 0.2),
        _ball(rng, 700, [0, 0], 1.5),
        _box(rng, 1200, [4, -4], [5, 4]),
        _box(rng, 500, [5.7, -4], [9, -2.5]),
        _ball(rng, 250, [7.5, 2], 0.8),
    ]


CLUSTERS: dict[str, Callable[[Generator], Groups]] = {
    "touching": lambda rng: [_blob(rng, 250, centre, 1) for centre in _scattered(rng, 15, 4.2)],
    "overlapping": lambda rng: [_tilted(rng, 330, centre) for centre in _scattered(rng, 12, 3.3)],
    "overlapping-pair": lambda rng: [_blob(rng, 2000, [0, 0], [1, 1.5]), _blob(rng, 2000, [3.2, 0], 1)],
    "many-small": lambda rng: [_blob(rng, 40, centre, 1) for centre in _scattered(rng, 20, 5.5)],
    "few-points": lambda rng: [_tilted(rng, 40, centre) for centre in _scattered(rng, 3, 5)],
    "touching-balls": lambda rng: [
        _ball(rng, 120, corner, 1) for corner in 1.5 * np.eye(4)[:, :3] - 0.5 * np.eye(4)[:, 3:]
    ],
    "unequal-sizes": lambda rng: [
        _blob(rng, count, centre, 1)
        for count, centre in zip([2000, 1000, 300, 100, 50, 30], _scattered(rng, 6, 6.5), strict=True)
    ],
    "unequal-densities": lambda rng: [
        _blob(rng, 300, [x, y], spread) for x, y, spread in [(0, 0, 0.1), (0.7, 0, 0.1), (4, 0, 0.7), (2, 9, 2)]
    ],
    "dense-and-sparse": lambda rng: (
        [_blob(rng, 1500, [x, 0], 0.3) for x in (0, 2, 4)]
        + [_blob(rng, 80, centre + 20, 0.8) for centre in _scattered(rng, 5, 5.5)]
    ),
    "bridged": lambda rng: [
        _ball(rng, count, [x, 0], radius) for count, x, radius in [(500, 0, 2), (130, 4, 1), (300, 7.5, 1.5)]
    ],
    "boxes": lambda rng: [
        _box(rng, 200, [0, 0], [4, 0.8]),
        _box(rng, 100, [0, 1.5], [0.8, 5]),
        _blob(rng, 100, [3, 3], 0.4),
    ],
    "rings": lambda rng: [_arc(rng, 700, (r, r), (0, 1), 0.1) for r in (1, 2, 3)],
    "ring-round-blobs": lambda rng: [
        _arc(rng, 130, (5, 5), (-0.15, 0.65), 0.2),
        _blob(rng, 100, [-1.7, 0], 0.8),
        _blob(rng, 100, [1.7, 0], 0.8),
    ],
    "cup-and-ball": lambda rng: [_arc(rng, 200, (2.2, 2.2), (0.55, 0.95), 0.3), _ball(rng, 120, [0, -0.2], 1.3)],
    "spirals": lambda rng: [_arc(rng, 500, (1, 6), (start, start + 1.7), 0.13) for start in (0, 0.5)],
    "stripes": lambda rng: [_blob(rng, 300, [0, y], [6, 0.3]) for y in (0, 2, 4)],
    "line-and-blob": lambda rng: [_box(rng, 200, [0, 0], [10, 0.05]), _blob(rng, 50, [5, 1.5], 0.3)],
    "links": _links,
    "core-in-shell": lambda rng: [_blob(rng, 400, [0, 0, 0], 0.4), _ball(rng, 400, [0, 0, 0], 5.2, 4.8)],
    "heavy-tails": lambda rng: [centre + rng.standard_t(3, (300, 2)) for centre in _scattered(rng, 5, 7)],
    "worms": lambda rng: [_worm(rng, 500, centre) for centre in _scattered(rng, 8, 6.5)],
    "assorted": _assorted,
    "assorted-in-noise": _assorted,
    "blobs-in-noise": lambda rng: [_tilted(rng, 300, centre) for centre in _scattered(rng, 6, 9)],
    "rounded": lambda rng: [np.round(_blob(rng, 500, centre, 3)) for centre in _scattered(rng, 4, 15)],
    "five-columns": lambda rng: [
        _tilted(rng, count, centre) for count, centre in zip([400, 200, 100, 50], _scattered(rng, 4, 5, 5), strict=True)
    ],
    "twenty-columns": lambda rng: [_tilted(rng, 150, centre) for centre in _scattered(rng, 6, 5.5, 20)],
}

# Items that belong to no cluster.
STRAYS: dict[str, Callable[[Generator], np.ndarray]] = {
    "bridged": lambda rng: np.c_[np.r_[np.linspace(2, 3, 7), np.linspace(5, 6, 7)], np.zeros(14)],
    "assorted-in-noise": lambda rng: _box(rng, 600, [-4.5, -5], [10, 5]),
    "blobs-in-noise": lambda rng: _box(rng, 500, [-25, -25], [25, 25]),
}


def hard_shape(name: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The (n, columns) points of one of `CLUSTERS`, and their labels, with -1 for noise."""
    rng = np.random.default_rng(seed)
    groups = CLUSTERS[name](rng)
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    points = np.concatenate([*groups, STRAYS[name](rng)] if name in STRAYS else groups)
    return points, np.pad(labels, (0, len(points) - len(labels)), constant_values=-1)
