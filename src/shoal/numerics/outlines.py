"""The outline of a cluster on the map, as a GeoJSON geometry in longitude and latitude."""

import numpy as np

from shoal.engine.records import record
from shoal.numerics.prepare.globe import DEGREE, EARTH_RADIUS

CELLS = 48  # Across a cluster, at most.
LEAST_CELL = 5.0  # Metres.
MARGIN = 0.8  # In cells. The rounded corners then still take in a whole cell.
CONCAVITY = 0.4  # 1 is the convex hull.


@record
class Frames:
    """Each cluster's own grid. The arrays are (clusters, 2) degrees of longitude and latitude."""

    corners: np.ndarray
    cells: np.ndarray


def frame_clusters(west: np.ndarray, east: np.ndarray, south: np.ndarray, north: np.ndarray) -> Frames:
    narrowing, width = np.cos(np.radians((south + north) / 2)), np.where(east < west, 360, 0) + east - west
    height = np.maximum(np.maximum(north - south, width * narrowing) / CELLS, LEAST_CELL / DEGREE)
    cells = np.column_stack([np.minimum(height / narrowing, 360 / CELLS), height])
    return Frames(np.column_stack([west, south]) - cells / 2, cells)


def occupied_cells(degrees: np.ndarray, labels: np.ndarray, frames: Frames) -> np.ndarray:
    """Sorted keys of a label, a column and a row. `degrees` are latitudes and longitudes."""
    kept = np.flatnonzero(labels >= 0)
    labels = labels[kept].astype(np.int64)
    offsets = degrees[kept, 1::-1] - frames.corners[labels]
    offsets[:, 0] %= 360
    column, row = (offsets / frames.cells[labels]).astype(np.int64).T
    return np.unique(labels << 16 | column << 8 | row)


def draw_outlines(keys: np.ndarray, frames: Frames) -> tuple[list[str], np.ndarray]:
    """For each label among the keys, in order: its outline, cut at the date line, and its area in square metres."""
    import shapely
    from shapely.affinity import translate

    if not len(keys):
        return [], np.empty(0)
    labels, owners = np.unique(keys >> 16, return_inverse=True)
    points = shapely.multipoints(np.column_stack([keys >> 8 & 255, keys & 255]) + 0.5, indices=owners)
    shapes = shapely.buffer(shapely.concave_hull(points, CONCAVITY), MARGIN, quad_segs=2)
    places, owners = shapely.get_coordinates(shapes, return_index=True)
    shapes = shapely.set_coordinates(shapes, frames.corners[labels[owners]] + places * frames.cells[labels[owners]])
    world = shapely.box(-180, -90, 180, 90)
    for index in np.flatnonzero(~shapely.contains(world, shapes)):
        turns = [translate(shapes[index], by) for by in (-360, 0, 360)]
        parts = shapely.get_parts(shapely.intersection(turns, world))
        shapes[index] = shapely.union_all(parts[shapely.area(parts) > 0])
    shapes = shapely.orient_polygons(shapely.set_precision(shapes, 1e-7))
    equal_area = shapely.transform(shapes, lambda xy: np.c_[np.radians(xy[:, 0]), np.sin(np.radians(xy[:, 1]))])
    return shapely.to_geojson(shapes).tolist(), shapely.area(equal_area) * EARTH_RADIUS**2
