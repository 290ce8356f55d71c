"""Each cluster's place on the map: its centre, box and outline."""

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.methods.results import Assignment
from shoal.numerics.outlines import Frames, draw_outlines, frame_clusters, occupied_cells
from shoal.numerics.prepare.globe import to_degrees
from shoal.schemas.arrow import from_columns
from shoal.tasks.profiles import PLACE_COLUMNS, Tally


def _boxes(tally: Tally) -> dict[str, np.ndarray]:
    """Drawn the short way round, which for some clusters crosses the date line. A label without items gets zeros."""
    least, most = (np.where(tally.sizes[:-1, None], ends, 0) for ends in (tally.moments.minimum, tally.moments.maximum))
    crosses = (most - least)[:, -PLACE_COLUMNS] < (most - least)[:, 1] - 1e-6
    west, east = (np.where(crosses, (ends[:, -PLACE_COLUMNS] + 180) % 360 - 180, ends[:, 1]) for ends in (least, most))
    return {"south": least[:, 0], "north": most[:, 0], "west": west, "east": east}


def trace_places(rows: Rows, assignment: Assignment, frames: Frames) -> np.ndarray:
    return occupied_cells(rows.values, assignment.labels, frames)


def outline_places(keys: np.ndarray, frames: Frames, tally: Tally, *, run_id: int) -> pa.Table:
    found, moments = np.flatnonzero(tally.sizes[:-1]), tally.moments
    lat, lon = to_degrees(moments.mean[found, -3:]).T
    outlines, areas = draw_outlines(keys, frames)
    columns = {
        "cluster": found,
        "lat": lat,
        "lon": lon,
        "radius_m": np.linalg.norm(moments.spread[found, -3:], axis=1),
        "area_km2": areas / 1e6,
        "density": tally.weights[found] / areas * 1e6,
        "outline": pa.array(outlines, pa.string()),
    }
    return from_columns("places", run_id, columns | {side: ends[found] for side, ends in _boxes(tally).items()})


def places_table(
    rows: Blocks[Rows], assignments: Blocks[Assignment], tally: Tally, run: Runner, run_id: int
) -> pa.Table:
    frames = frame_clusters(**_boxes(tally))
    return run(
        outline_places, run.fold(trace_places, merge_traces, rows, assignments, frames), frames, tally, run_id=run_id
    )


def merge_traces(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.union1d(left, right)
