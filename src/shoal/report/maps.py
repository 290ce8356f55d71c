"""Latitude and longitude drawn to scale."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from shoal.numerics.prepare.globe import DEGREE, to_degrees, to_plane, to_space
from shoal.report.chart import FULL_WIDTH, INK, Chart, element
from shoal.report.palette import NOISE, style_of
from shoal.report.points import Figure, plot_examples
from shoal.report.run import Run
from shoal.report.ticks import Ruler, number_ticks, round_step
from shoal.wording import distance, latitude, longitude

SIZE, LEFT = (FULL_WIDTH, 620), 84
SMALLEST_VIEW = 20.0  # Metres.
TOLERANCE = 0.05  # The error of scale that passes without remark.
REGION = 3e6  # Within this many metres of its centre, the azimuthal plane keeps to that tolerance.
MOST_OUTLINES = 500
CLOSE_UP = 3  # The busiest part gets a map of its own if that enlarges it this many times.


class View(NamedTuple):
    project: Callable[[np.ndarray], np.ndarray]  # From latitudes and longitudes to across and up.
    metres: np.ndarray  # In one unit across, and in one up.
    x: Ruler
    y: Ruler
    caption: str


def _cut(longitudes: np.ndarray) -> float:
    """The middle of the widest empty stretch, so that places either side of the date line stay together."""
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    return float((ordered - gaps / 2)[gaps.argmax()])


def _latitude_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    return number_ticks(max(low, -90), min(high, 90), most // 2, write=latitude)


def _view(degrees: np.ndarray, focus: np.ndarray) -> View:
    """A grid of degrees, which readers know, unless a plane is needed to keep the scale and can do so."""
    south, north = degrees[focus, 0].min(), degrees[focus, 0].max()
    middle = (south + north) / 2
    narrowing = max(np.cos(np.radians(middle)), 1e-9)
    true_to_scale = np.abs(np.cos(np.radians([south, north])) / narrowing - 1).max() <= TOLERANCE
    space = to_space(degrees)
    centre = space[focus].mean(axis=0)
    plane = to_plane(space, centre)
    if not true_to_scale and np.linalg.norm(plane[focus], axis=1).max() <= REGION:
        [(lat, lon)] = to_degrees(centre[None])
        caption = f"Drawn to scale about {latitude(lat, 0.01)} {longitude(lon, 0.01)}."
        x, y = Ruler(0, 1, "km east of the centre"), Ruler(0, 1, "km north of the centre")
        return View(lambda own: to_plane(to_space(own), centre) / 1000, np.array([1000.0, 1000.0]), x, y, caption)
    caption = "Drawn to scale, with north at the top."
    if not true_to_scale:
        caption = (
            f"No flat map of so wide an area is true to scale. This one is true from north to south, and "
            f"from east to west at {latitude(middle, 1)}."
        )
    x, y = (Ruler(0, 1, "longitude", partial(number_ticks, write=longitude)), Ruler(0, 1, "latitude", _latitude_ticks))
    cut, metres = _cut(degrees[:, 1]), np.array([DEGREE * narrowing, DEGREE])
    return View(lambda own: np.column_stack([(own[:, 1] - cut) % 360 + cut, own[:, 0]]), metres, x, y, caption)


def _scale_bar(chart: Chart, metres_a_pixel: float) -> None:
    metres = round_step(80 * metres_a_pixel)
    left, down, length = chart.left + 16, chart.bottom - 16, metres / metres_a_pixel
    path = f"M{left:.1f} {down - 5}v5h{length:.1f}v-5"
    chart.parts += [
        element("path", d=path, fill="none", stroke=INK, stroke_width=1.5, class_="scale-bar"),
        element("text", distance(metres), x=left + length / 2, y=down - 7, class_="title halo"),
    ]


def _draw_outlines(run: Run, chart: Chart, view: View) -> None:
    query = f"""SELECT cluster, outline FROM places WHERE run_id = $run AND outline IS NOT NULL
        ORDER BY area_km2 DESC, cluster LIMIT {MOST_OUTLINES}"""
    for place in run.rows(query):
        shape, style = json.loads(place["outline"]), style_of(place["cluster"])
        for rings in shape["coordinates"] if shape["type"] == "MultiPolygon" else [shape["coordinates"]]:
            x, y = view.project(np.array(rings[0])[:, ::-1]).T
            chart.polygon(x, y, fill=style.fill, fill_opacity="0.25", stroke=style.line, class_="outline")


def _map(run: Run, view: View, focus: np.ndarray) -> Chart:
    points = view.project(run.examples.values[:, :2, 0])
    blank = Chart("", view.x, view.y._replace(ticker=None), SIZE, left=LEFT)
    pixels = np.array([blank.right - blank.left, blank.bottom - blank.top])
    low, high = points[focus].min(axis=0), points[focus].max(axis=0)
    metres_a_pixel = 1.12 * (np.maximum((high - low) * view.metres, SMALLEST_VIEW) / pixels).max()
    middle, half = (low + high) / 2, pixels * metres_a_pixel / view.metres / 2
    x, y = (
        ruler._replace(low=middle[index] - half[index], high=middle[index] + half[index])
        for index, ruler in enumerate((view.x, view.y))
    )
    chart = Chart("Map of the clusters", x, y, SIZE, left=LEFT)
    _draw_outlines(run, chart, view)
    plot_examples(run, chart, points)
    _scale_bar(chart, metres_a_pixel)
    return chart


def _busiest(run: Run, space: np.ndarray) -> np.ndarray:
    """Which examples stand for the two thirds of all points nearest to a middling one."""
    _, kinds, drawn = np.unique(labels := run.examples.clusters, return_inverse=True, return_counts=True)
    sizes = {cluster.number: cluster.n_items for cluster in run.clusters} | {NOISE: run.n_noise}
    weights = np.array([sizes.get(label, 0) for label in labels.tolist()]) / drawn[kinds]
    middle = np.quantile(space, 0.5, axis=0, weights=weights, method="inverted_cdf")
    away = np.linalg.norm(space - middle, axis=1)
    return away <= np.quantile(away, 2 / 3, weights=weights, method="inverted_cdf")


def draw_maps(run: Run) -> list[Figure]:
    degrees = run.examples.values[:, :2, 0]
    if len(degrees) == 0:
        return []
    space, everything = to_space(degrees), np.ones(len(degrees), bool)
    view = _view(degrees, everything)
    figures = [Figure(_map(run, view, everything), view.caption)]
    busiest = _busiest(run, space)
    whole, part = (float(np.linalg.norm(np.ptp(space[focus], axis=0))) for focus in (everything, busiest))
    if whole > CLOSE_UP * max(part, SMALLEST_VIEW):
        view = _view(degrees, busiest)
        figures.append(Figure(_map(run, view, busiest), f"A close-up of where most points lie. {view.caption}"))
    return figures
