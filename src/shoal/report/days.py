"""The calendar of daily or weekly curves, and when in the week and the year each shape occurs."""

from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from shoal.report.chart import FULL_WIDTH, Chart, Drawing, element
from shoal.report.fleet import draw_shares
from shoal.report.palette import NOISE, style_of
from shoal.report.run import Run
from shoal.report.ticks import EPOCH
from shoal.wording import MONTHS, WEEKDAYS

MOST_YEARS = 25
LEFT, TOP, CELL_WIDTH = 76, 16, 17
MOSTLY = 0.85
SEASON_MONTHS = 7

_COUNTS = f"""SELECT observed_at::DATE - DATE '1970-01-01' AS day,
        coalesce(cluster, {NOISE}) AS cluster, sum(n)::BIGINT AS n
    FROM (SELECT observed_at, cluster, count(*) AS n FROM assignments
        WHERE run_id = $run AND observed_at IS NOT NULL GROUP BY ALL)
    GROUP BY ALL ORDER BY day, cluster"""


class Day(NamedTuple):
    date: date
    cluster: int


class Calendar(NamedTuple):
    years: list[Drawing]
    years_left_out: int
    shares: Chart | None  # In place of the years, when several curves share a date.
    habits: dict[int, str]  # By cluster: "94% at weekends, 85% from Oct to Mar".


def _cell(day: Day, left: int, top: int, height: int) -> str:
    style = style_of(day.cluster)
    label = "" if day.cluster == NOISE else style.label
    name = f"cluster {label}" if label else style.label
    small = ' class="long"' if len(label) > 2 else ""
    # Thousands of cells with no text of the user's in them, so they skip `element`.
    return (
        f'<rect x="{left}" y="{top}" width="{CELL_WIDTH - 1}" height="{height - 1}" fill="{style.fill}">'
        f"<title>{day.date}: {name}</title></rect>"
        f'<text x="{left + 8}" y="{top + height // 2 + 3}" fill="{style.ink}"{small}>{label}</text>'
    )


def _strip(first: date, last: date, days: list[Day], weekly: bool, height: int) -> Drawing:
    """A column a week, for up to twelve months from `first`, which is the first of a month."""
    title = f"{first.year}/{last:%y}" if last.year > first.year else str(first.year)
    drawing = Drawing(f"Calendar of {title}", FULL_WIDTH, TOP + height * (1 if weekly else 7) + 4)

    def left(day: date) -> int:
        return LEFT + CELL_WIDTH * (((day - first).days + first.weekday()) // 7)

    def top(weekday: int) -> int:
        return TOP + height * (0 if weekly else weekday)

    months = np.arange(np.datetime64(first, "M"), np.datetime64(last, "M") + 1).tolist()
    drawing.parts = [
        element("text", title, x=0, y=TOP - 4, class_="heading"),
        *(element("text", MONTHS[month.month - 1], x=left(month), y=TOP - 4) for month in months),
        *(
            element("text", name, x=LEFT - 5, y=top(weekday) + height // 2 + 3, class_="end tiny")
            for weekday, name in enumerate(() if weekly else WEEKDAYS)
        ),
        '<g class="days">',
        *(_cell(day, left(day.date), top(day.date.weekday()), height) for day in days),
        "</g>",
    ]
    return drawing


def _spans(days: list[Day]) -> list[tuple[date, date, list[Day]]]:
    """One strip if twelve months hold it all, so that a winter is not cut in two. Otherwise one a year."""
    first, last = days[0].date, days[-1].date
    if (last.year, last.month) < (first.year + 1, first.month):
        return [(first.replace(day=1), last, days)]
    years = groupby(days, lambda day: day.date.year)
    return [(date(year, 1, 1), date(year, 12, 31), list(own)) for year, own in years]


def _weekday_habit(own: np.ndarray, overall: np.ndarray) -> str:
    """`own` and `overall` count curves by weekday."""
    if not overall.all():
        return ""
    weekend = own[5:].sum() / own.sum()
    if weekend >= 2 / 3:
        return f"{weekend:.0%} at weekends"
    return f"{1 - weekend:.0%} on weekdays" if weekend <= 0.1 else ""


def _season_habit(own: np.ndarray, overall: np.ndarray) -> str:
    """The shortest stretch of months that holds most of a cluster, when the data covers every month."""
    if not overall.all():
        return ""
    for length in range(1, SEASON_MONTHS + 1):
        stretches = (np.arange(12)[:, None] + np.arange(length)) % 12
        best = stretches[own[stretches].sum(axis=1).argmax()]
        share = own[best].sum() / own.sum()
        if share >= MOSTLY and overall[best].sum() < 0.7 * overall.sum():
            months = f"from {MONTHS[best[0]]} to {MONTHS[best[-1]]}" if length > 1 else f"in {MONTHS[best[0]]}"
            return f"{share:.0%} {months}"
    return ""


def _habits(run: Run, days: np.ndarray, clusters: np.ndarray, counts: np.ndarray) -> dict[int, str]:
    weekdays, months = (days + 3) % 7, days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    by_weekday, by_month = np.bincount(weekdays, counts, 7), np.bincount(months, counts, 12)
    habits = {}
    for cluster in run.clusters:
        own = np.flatnonzero(clusters == cluster.number)
        if len(own) >= 5:  # Fewer dates show no habit.
            found = (
                _weekday_habit(np.bincount(weekdays[own], counts[own], 7), by_weekday),
                _season_habit(np.bincount(months[own], counts[own], 12), by_month),
            )
            habits[cluster.number] = ", ".join(filter(None, found))
    return habits


def draw_calendar(run: Run) -> Calendar | None:
    if run.axis_unit != "hour":
        return None
    found = run.arrays(_COUNTS)
    days, clusters, counts = found["day"], found["cluster"], found["n"]
    dates, weekly = len(np.unique(days)), run.options.get("period") == "week"
    if dates < 2:
        return None
    habits = _habits(run, days, clusters, counts)
    if counts.sum() > dates:
        return Calendar([], 0, draw_shares(days, clusters, counts, 7 if weekly else 1), habits)
    spans = _spans([Day(EPOCH.date() + timedelta(day), own) for day, own in np.c_[days, clusters].tolist()])
    shown = spans[-MOST_YEARS:]
    height = CELL_WIDTH if weekly or len(shown) <= 4 else 12
    return Calendar([_strip(*span, weekly, height) for span in shown], len(spans) - len(shown), None, habits)
