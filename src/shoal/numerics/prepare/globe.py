"""Latitude and longitude as metres, on a sphere of the Earth's mean radius."""

import numpy as np

EARTH_RADIUS = 6_371_008.8  # In metres: the IUGG's mean radius.


def to_space(degrees: np.ndarray) -> np.ndarray:
    """(n, 2) latitudes and longitudes as (n, 3) metres from the Earth's centre."""
    lat, lon = np.radians(degrees.astype(np.float64)).T
    ring = np.cos(lat)
    return EARTH_RADIUS * np.column_stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)])


def to_degrees(space: np.ndarray) -> np.ndarray:
    x, y, z = space.T
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


def to_plane(space: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Metres east and north of `centre`, by the azimuthal equidistant projection."""
    from shoal.numerics.products import dot_rows  # Loads numba, which a report without a map does not need.

    lat, lon = np.radians(to_degrees(centre[None])[0])
    east = np.array([-np.sin(lon), np.cos(lon), 0])
    up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    local = dot_rows(space, np.array([east, np.cross(up, east), up]))
    aside = np.maximum(np.hypot(local[:, 0], local[:, 1]), 1e-12)
    return local[:, :2] * (EARTH_RADIUS * np.arctan2(aside, local[:, 2]) / aside)[:, None]
