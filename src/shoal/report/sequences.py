"""Sequences cut into phases: the signal, the phases of many sequences side by side, and their lengths."""

from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from shoal.explain.deviations import say_deviation, worst_deviations
from shoal.report.chart import FULL_WIDTH, INK, LETTER, Chart
from shoal.report.palette import style_of
from shoal.report.run import Row, Run
from shoal.report.ticks import HOUR, Ruler, date_ruler, extent, no_ticks, whole_ticks
from shoal.report.traits import telling_features
from shoal.wording import duration, number, shortened

MOST_SIGNALS, MOST_CHANNELS, MOST_TIMELINES = 4, 10, 60
SEGMENTS_IN_SIGNALS, SEGMENTS_IN_TIMELINE = 200, 3000  # With very many phases, fewer sequences are drawn.
MOST_DEVIATIONS = 10
LEFT = 76
SHARED = {"fill": "url(#shared)"}  # The hatching that the page defines.

_SEGMENTS = """SELECT coalesce(item_id, '') AS id, * EXCLUDE (item_id),
        coalesce(epoch(start_at), start_time) AS start, coalesce(epoch(end_at), end_time) AS stop,
        coalesce(epoch(transition_start_at), transition_start_time) AS shared_start,
        coalesce(epoch(transition_end_at), transition_end_time) AS shared_stop
    FROM segments WHERE run_id = $run ORDER BY rowid LIMIT $limit"""
_LENGTHS = """SELECT cluster, count(*) AS n_sequences, quantile_disc(n_items, [0, 0.5, 1]) AS samples,
        quantile_disc(coalesce(epoch(end_at) - epoch(start_at), end_time - start_time), 0.5) AS span,
        sum(coalesce(epoch(end_at) - epoch(start_at), end_time - start_time) * n_items / nullif(n_items - 1, 0))
            AS total
    FROM segments WHERE run_id = $run GROUP BY cluster"""
_TRANSITIONS = """SELECT earlier, cluster, count(*) AS n, count(*) / sum(count(*)) OVER (PARTITION BY earlier) AS share
    FROM (SELECT cluster, lag(cluster) OVER (PARTITION BY item_id ORDER BY phase) AS earlier
        FROM segments WHERE run_id = $run)
    WHERE earlier <> cluster GROUP BY earlier, cluster ORDER BY n DESC, earlier, cluster"""
_MEMBERSHIPS = """SELECT item, cluster, membership FROM memberships
    WHERE run_id = $run AND item IN (SELECT item FROM examples WHERE run_id = $run)"""


class Sequence(NamedTuple):
    name: str
    segments: list[Row]  # With start, stop, shared_start and shared_stop along the time axis.
    clock: str  # What that axis counts: "date", "time" or "sample".

    @property
    def n_items(self) -> int:
        return sum(segment["n_items"] for segment in self.segments)


class Signal(NamedTuple):
    sequence: Sequence
    charts: list[Chart]  # The memberships, then one a channel.
    n_drawn: int


class PhasePictures(NamedTuple):
    n_sequences: int
    signals: list[Signal]
    timeline: Chart | None
    n_timelines: int
    lengths: dict[int, Row]  # By cluster.
    is_cut_short: bool  # Whether the first sequence has more segments than are drawn.
    transitions: list[Row]  # Between states.
    deviations: list[Row] | None  # None if no cluster has enough segments to tell.


def _count_along(segments: list[Row]) -> None:
    """Without a time column the axis counts samples. Other sequences' items may lie between this one's."""
    stops = np.cumsum([segment["n_items"] for segment in segments]).tolist()
    for segment, stop in zip(segments, stops, strict=True):
        segment["start"], segment["stop"] = stop - segment["n_items"], stop - 1
    items = [segment[end] for segment in segments for end in ("first_item", "last_item")]
    places = [segment[end] for segment in segments for end in ("start", "stop")]
    for segment in segments:
        if segment["transition_first_item"] is not None:
            shared = [segment["transition_first_item"], segment["transition_last_item"]]
            segment["shared_start"], segment["shared_stop"] = np.interp(shared, items, places).round()


def _first_sequences(run: Run, longest: int) -> list[Sequence]:
    """`longest` is the most segments that a sequence has."""
    most = min(MOST_TIMELINES, max(1, SEGMENTS_IN_TIMELINE // longest))
    rows, sequences = run.rows(_SEGMENTS, limit=min(most * longest, SEGMENTS_IN_TIMELINE)), []
    for name, group in islice(groupby(rows, lambda row: row["id"]), most):
        segments = list(group)
        clock = "date" if segments[0]["start_at"] else "sample" if segments[0]["start"] is None else "time"
        if clock == "sample":
            _count_along(segments)
        sequences.append(Sequence(name, segments, clock))
    return sequences


def _edges(sequence: Sequence) -> np.ndarray:
    """Each phase is drawn up to the start of the next."""
    return np.array([*(segment["start"] for segment in sequence.segments), sequence.segments[-1]["stop"]], float)


def _time_ruler(run: Run, sequence: Sequence) -> Ruler:
    low, high = extent(_edges(sequence))
    if sequence.clock == "date":
        return date_ruler(low, max(high, low + 1))
    if sequence.clock == "time":
        return Ruler(low, high, run.options.get("time", "time"))
    return Ruler(low, high, "sample number", whole_ticks)


def _paint_phases(chart: Chart, sequence: Sequence, edges: np.ndarray, y: tuple[float, float], opacity: str) -> None:
    """`edges` are the sequence's own, or those shifted and scaled."""
    for index, segment in enumerate(sequence.segments):
        span = (edges[index], edges[index + 1])
        chart.box(span, y, fill=style_of(segment["cluster"]).fill, fill_opacity=opacity)
    for segment in sequence.segments:
        if segment["shared_start"] is not None:
            start, stop = np.interp([segment["shared_start"], segment["shared_stop"]], _edges(sequence), edges)
            chart.box((start, stop), y, **SHARED)
    for edge in edges[1:-1]:
        chart.line(np.array([edge, edge]), np.array(y), INK, 0.6)


def _label_phases(chart: Chart, sequence: Sequence, edges: np.ndarray, y: float) -> None:
    for index, (segment, room) in enumerate(zip(sequence.segments, np.diff(chart.across(edges)), strict=True)):
        if room >= 8 + LETTER * len(str(segment["cluster"])):
            chart.badge((edges[index] + edges[index + 1]) / 2, y, segment["cluster"])


def _membership_chart(run: Run, sequence: Sequence, rows: np.ndarray, shares: dict[str, np.ndarray]) -> Chart:
    y = Ruler(0, 1.05, "", lambda *_: [(0, "0%"), (1, "100%")])
    heading = "How far each sample belongs to each phase"
    chart = Chart(heading, _time_ruler(run, sequence), y, (FULL_WIDTH, 84), heading=heading, left=LEFT, x_labels=False)
    times, items = run.examples.times[rows], run.examples.items[rows].tolist()
    for cluster in dict.fromkeys(segment["cluster"] for segment in sequence.segments):
        own, style = shares["cluster"] == cluster, style_of(cluster)
        by_item = dict(zip(shares["item"][own].tolist(), shares["membership"][own].tolist(), strict=True))
        share = np.array([by_item.get(item, 0.0) for item in items])
        if len(held := np.flatnonzero(share)):
            part = slice(max(held[0] - 1, 0), held[-1] + 2)
            chart.band(times[part], 0 * share[part], share[part], style.fill, 0.45)
            chart.line(times[part], share[part], style.line, 1.5)
    _label_phases(chart, sequence, _edges(sequence), 0.5)
    return chart


def _signal(run: Run, sequence: Sequence, shares: dict[str, np.ndarray]) -> Signal:
    examples, x = run.examples, _time_ruler(run, sequence)
    rows = np.flatnonzero([name == sequence.name for name in examples.ids])
    rows = rows[examples.times[rows] <= x.high]
    channels = sorted(telling_features(run, MOST_CHANNELS))
    charts = [_membership_chart(run, sequence, rows, shares)]
    for channel in channels:
        values, name, last = examples.values[rows, channel, 0], run.features[channel], channel == channels[-1]
        y = Ruler(*_signal_reach(run, channel, values), "", None if np.isfinite(values).any() else no_ticks)
        size = (FULL_WIDTH, max(86, 280 // len(channels)) + 33 * last)
        chart = Chart(f"{name} with its phases", x, y, size, heading=name, left=LEFT, x_labels=last)
        _paint_phases(chart, sequence, _edges(sequence), (y.low, y.high), "0.2")
        chart.line(examples.times[rows], values, INK, 1.1)
        charts.append(chart)
    return Signal(sequence, charts, len(rows))


def _signal_reach(run: Run, channel: int, values: np.ndarray) -> tuple[float, float]:
    """Spikes run off the chart, so that they do not flatten the levels."""
    usual = np.r_[run.profiles.low[:, channel, 0], run.profiles.high[:, channel, 0]]
    bulk = np.sort(values[np.isfinite(values)])
    trimmed = bulk[len(bulk) // 50 : len(bulk) - len(bulk) // 50]
    low, high = extent(np.r_[np.clip(usual, *extent(values)), trimmed], 1.0)
    return extent(np.clip(values, low, high), 0.08)


def _timeline(run: Run, sequences: list[Sequence]) -> Chart:
    elapsed = [_edges(sequence) - sequence.segments[0]["start"] for sequence in sequences]
    longest, clock = max(edges[-1] for edges in elapsed), sequences[0].clock
    unit, name = 1, "samples" if clock == "sample" else run.options.get("time", "time")
    if clock == "date":
        units = ((24 * HOUR, "days"), (HOUR, "hours"), (60, "minutes"))
        unit, name = next((unit for unit in units if longest >= 3 * unit[0]), (1, "seconds"))
    x = Ruler(0, longest / unit or 1, f"{name} from the start of each sequence")
    names = [(float(-row), shortened(sequence.name, 24)) for row, sequence in enumerate(sequences)]
    y = Ruler(0.5 - len(sequences), 0.5, run.options.get("id", "sequence"), lambda *_: names)
    chart = Chart("The phases of each sequence", x, y, (FULL_WIDTH, 46 + 16 * max(len(sequences), 5)))
    for row, (sequence, edges) in enumerate(zip(sequences, elapsed, strict=True)):
        _paint_phases(chart, sequence, edges / unit, (-row - 0.42, -row + 0.42), "0.55")
        if row % 10 == 0:
            _label_phases(chart, sequence, edges / unit, -row)
    return chart


def _deviations(run: Run) -> list[Row] | None:
    scored = run.connection.sql("FROM deviations WHERE run_id = ?", params=[run.run_id]).to_arrow_table()
    return [row | {"what": say_deviation(row)} for row in worst_deviations(scored, MOST_DEVIATIONS)] if scored else None


def draw_phases(run: Run) -> PhasePictures:
    [found] = run.rows("""SELECT count(*) AS n, max(held) AS longest
        FROM (SELECT count(*) AS held FROM segments WHERE run_id = $run GROUP BY item_id)""")
    sequences, shares, traced = _first_sequences(run, found["longest"]), run.arrays(_MEMBERSHIPS), set(run.examples.ids)
    most = min(MOST_SIGNALS, max(1, SEGMENTS_IN_SIGNALS // found["longest"]))
    signals = [_signal(run, sequence, shares) for sequence in sequences[:most] if sequence.name in traced]
    lengths, say = (
        {row["cluster"]: row for row in run.rows(_LENGTHS)},
        duration if sequences[0].clock == "date" else number,
    )
    for row in lengths.values():
        row |= {name: row[name] is not None and say(row[name]) for name in ("span", "total")}
    timeline = _timeline(run, sequences) if len(sequences) > 1 else None
    transitions = run.rows(_TRANSITIONS) if run.cluster_noun == "state" else []
    is_cut_short = found["longest"] > SEGMENTS_IN_TIMELINE == len(sequences[0].segments)
    return PhasePictures(
        found["n"], signals, timeline, len(sequences), lengths, is_cut_short, transitions, _deviations(run)
    )
