"""Latitude and longitude as metres, on a sphere of the Earth's mean radius."""

import numpy as np

EARTH_RADIUS = 6_371_008.8  # In metres: the IUGG's mean radius.
DEGREE = EARTH_RADIUS * np.pi / 180  # In metres, along a meridian.


def to_space(degrees: np.ndarray) -> np.ndarray:
    """(n, 2) latitudes and longitudes as (n, 3) metres from the Earth's centre."""
    lat, lon = np.radians(degrees.astype(np.float64)).T
    ring = np.cos(lat)
    return EARTH_RADIUS * np.column_stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)])


def to_degrees(space: np.ndarray) -> np.ndarray:
    x, y, z = space.T
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


def east_and_north(space: np.ndarray) -> np.ndarray:
    """(n, 2, 3) unit vectors along the ground."""
    lat, lon = np.radians(to_degrees(space)).T
    east = [-np.sin(lon), np.cos(lon), np.zeros(len(lon))]
    north = [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)]
    return np.array([east, north]).transpose(2, 0, 1)


def to_plane(space: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Metres east and north of `centre`, by the azimuthal equidistant projection."""
    from shoal.numerics.products import dot_rows  # Loads numba, which a report without a map does not need.

    east, north = east_and_north(centre[None])[0]
    local = dot_rows(space, np.array([east, north, np.cross(east, north)]))
    aside = np.maximum(np.hypot(local[:, 0], local[:, 1]), 1e-12)
    return local[:, :2] * (EARTH_RADIUS * np.arctan2(aside, local[:, 2]) / aside)[:, None]
