"""Synthetic cities: events over an uneven background, with planted hot-spots."""

import numpy as np

from shoal.numerics.prepare.globe import DEGREE


def city(
    background: int = 20_000, spots: int = 12, size: int = 150, *, addresses: int | None = None, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Metres east and north, and each event's spot or -1.

    A spot has half to twice `size` events, and a deviation of up to 100 m: a quarter are at one address.
    With `addresses`, the background is geocoded to that many.
    """
    rng = np.random.default_rng(seed)
    centres, widths = rng.uniform(-7000, 7000, (6, 2)), rng.uniform(800, 3000, (6, 1))

    def scatter(count: int) -> np.ndarray:
        districts = rng.integers(6, size=count)
        points = centres[districts] + widths[districts] * rng.normal(size=(count, 2))
        return np.where(rng.random((count, 1)) < 0.3, rng.uniform(-10_000, 10_000, (count, 2)), points)

    parts = [scatter(background) if addresses is None else rng.choice(scatter(addresses), background)]
    sites: list[np.ndarray] = []
    while len(sites) < spots:
        site = scatter(1)
        if all(np.linalg.norm(site - other) > 800 for other in sites):
            sites.append(site)
            spread = 0 if len(sites) % 4 == 0 else rng.uniform(10, 100)
            parts.append(site + spread * rng.normal(size=(int(size * 2 ** rng.uniform(-1, 1)), 2)))
    return np.concatenate(parts), np.repeat(np.arange(-1, spots), list(map(len, parts)))


def in_degrees(metres: np.ndarray, lat: float = 51.5, lon: float = 0.0) -> np.ndarray:
    """Latitudes and longitudes about a centre."""
    east = lon + metres[:, 0] / DEGREE / np.cos(np.radians(lat))
    return np.column_stack([lat + metres[:, 1] / DEGREE, (east + 180) % 360 - 180])
