"""Each cluster's typical curve with its band and a few members, and all the shapes side by side."""

from typing import NamedTuple

import numpy as np

from shoal.report.chart import FULL_WIDTH, HALF_WIDTH, Chart
from shoal.report.palette import style_of
from shoal.report.run import Cluster, Run
from shoal.report.ticks import Ruler, date_ruler, extent, hour_ticks, weekday_ticks, whole_ticks
from shoal.wording import clock_time, number, percent

MOST_CLUSTERS, MOST_CHANNELS, MOST_PANELS = 48, 12, 120
MOST_OVERLAID = 9
MEMBERS = 4
SHARED_SCALE = 0.35  # Panels share a scale if each fills this much of it.


class Card(NamedTuple):
    cluster: Cluster
    charts: list[Chart]  # One a channel.
    totals: list[str]  # Likewise, for days and weeks.


class Shapes(NamedTuple):
    cards: list[Card]
    columns: int  # Charts to a row.
    shared_scale: bool
    overlay: Chart | None


def _time_ruler(run: Run) -> Ruler:
    low, high = extent(run.profiles.axis)
    if run.axis_unit == "date":
        return date_ruler(low, high)
    if run.options.get("period") == "week":
        return Ruler(low, high, "day of the week", weekday_ticks)
    rulers = {
        "hour": Ruler(low, high, "time of day", hour_ticks),
        "time": Ruler(low, high, run.options.get("time", "time")),
        "share": Ruler(low, high, "% of the curve's length"),
    }
    return rulers.get(str(run.axis_unit), Ruler(low, high, "reading number", whole_ticks))


def _members(run: Run, place: int, channel: int) -> np.ndarray:
    chosen = np.flatnonzero(run.examples.clusters == run.clusters[place].number)[:MEMBERS]
    return run.examples.values[chosen, channel]


def _reach(run: Run, place: int, channel: int) -> tuple[float, float]:
    """The band and the mean whole, and as much of the members as does not flatten them."""
    profiles = run.profiles
    core = np.ravel([part[place, channel] for part in (profiles.low, profiles.mean, profiles.high)])
    members = np.clip(_members(run, place, channel), *extent(core, 0.5))
    return extent(np.r_[core, members.ravel()], 0.04)


def _panel(run: Run, place: int, channel: int, reach: np.ndarray, size: tuple[int, int]) -> Chart:
    profiles, name, style = run.profiles, run.features[channel], style_of(run.clusters[place].number)
    description = f"{name} in cluster {style.label}"
    chart = Chart(description, _time_ruler(run), Ruler(reach[0], reach[1]), size, heading=name)
    chart.band(profiles.axis, profiles.low[place, channel], profiles.high[place, channel], style.fill, 0.22)
    for member in _members(run, place, channel):
        chart.line(profiles.axis, member, "#59606b", 0.7, opacity="0.55")
    chart.line(profiles.axis, profiles.mean[place, channel], style.line, 2.6)
    return chart


def _overlay(run: Run) -> Chart:
    axis, means = run.profiles.axis, run.profiles.mean
    stretched = np.apply_along_axis(lambda mean: np.interp(mean, extent(mean), (0, 1)), 2, means)
    channel = int(np.nan_to_num(stretched.var(axis=0)).sum(axis=1).argmax())
    shapes, name = stretched[:, channel], run.features[channel]
    y = Ruler(-0.08, 1.08, "", lambda *_: [(0, "lowest"), (1, "highest")])
    chart = Chart("The clusters' shapes together", _time_ruler(run), y, (FULL_WIDTH, 260), heading=name)
    for place, cluster in enumerate(run.clusters):
        chart.line(axis, shapes[place], style_of(cluster.number).line, 2.4)
        clearance = np.abs(np.delete(shapes, place, axis=0) - shapes[place]).min(axis=0)
        clearest = np.argmax(np.nan_to_num(clearance))
        chart.badge(axis[clearest], shapes[place, clearest], cluster.number)
    return chart


def _totals(run: Run) -> dict[int, list[str]]:
    """By cluster, a sentence for each channel."""
    period = run.options.get("period", "day")
    sentences: dict[int, list[str]] = {}
    for row in run.rows("FROM totals WHERE run_id = $run ORDER BY rowid"):
        share = "" if row["share"] is None else f", {percent(row['share'])} of the total"
        peak = "" if row["peak_hour"] is None else f" Peaks at {clock_time(row['peak_hour'], period)}."
        sentences.setdefault(row["cluster"], []).append(
            f"Usually {number(row['usual_total'])} a {period}{share}.{peak}"
        )
    return sentences


def draw_shapes(run: Run) -> Shapes:
    channels = range(min(len(run.features), MOST_CHANNELS))
    places = run.largest(min(MOST_CLUSTERS, MOST_PANELS // len(channels)))
    across = len(channels) if len(channels) > 1 else len(places)
    columns = 2 if across in (1, 2, 4) else 3 if across < 10 else 4
    size = {2: (HALF_WIDTH, 250), 3: (322, 210), 4: (238, 170)}[columns]
    reaches = np.array([[_reach(run, place, channel) for channel in channels] for place in places])
    whole = np.column_stack([reaches[..., 0].min(axis=0), reaches[..., 1].max(axis=0)])
    shared = bool((np.diff(reaches) >= SHARED_SCALE * np.diff(whole)).all())
    totals = _totals(run)
    cards = [
        Card(
            run.clusters[place],
            [_panel(run, place, channel, (whole if shared else own)[channel], size) for channel in channels],
            totals.get(run.clusters[place].number, []),
        )
        for place, own in zip(places, reaches, strict=True)
    ]
    return Shapes(cards, columns, shared, _overlay(run) if 1 < len(run.clusters) <= MOST_OVERLAID else None)
