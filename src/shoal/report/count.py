"""Why a run has the number of clusters that it has."""

from typing import NamedTuple

import numpy as np

from shoal.report.chart import HALF_WIDTH, INK, Chart, element
from shoal.report.points import Figure
from shoal.report.run import Run
from shoal.report.ticks import Ruler, extent, whole_ticks
from shoal.wording import counted, number


class Count(NamedTuple):
    reason: str
    figures: list[Figure]


def _series(values: dict[int, float], x_title: str, y_title: str, ringed: int | None = None) -> Chart:
    x, y = np.array(list(values), float), np.array(list(values.values()))
    across = Ruler(x.min() - 0.5, x.max() + 0.5, x_title, whole_ticks)
    chart = Chart(f"{y_title} by {x_title}", across, Ruler(*extent(y, 0.12), y_title), (HALF_WIDTH, 220))
    chart.line(x, y, "#8b9099", 1.2)
    for position, value in values.items():
        place = {"cx": float(chart.across(position)), "cy": float(chart.down(value))}
        chart.parts.append(element("circle", r=2.5, fill=INK, **place))
        if position == ringed:
            chart.parts.append(element("circle", r=7, fill="none", stroke=INK, **place))
    return chart


def _reason(run: Run) -> str:
    asked, found, noun = (
        str(run.params.get("states") or run.params.get("n_clusters", "auto")),
        len(run.clusters),
        run.cluster_noun,
    )
    if run.is_prediction:
        return f"These are the {noun}s of run {run.based_on} that the new data has."
    if asked.isdecimal():
        return f"The count was set to {asked} by whoever ran the job, not found from the data."
    if run.method == "data-field":
        return "Each cluster is a dense region with sparser ground around it. No count was set or scored."
    scores = run.metrics.get("count_score", {})
    if len(scores) < 2:
        return f"The method found {counted(found, noun)} by itself."
    best, second = sorted(scores, key=lambda count: -scores[count])[:2]
    reason = (
        f"The method scored {len(scores)} counts from {min(scores)} to {max(scores)}. The best was "
        f"{best} ({number(scores[best])}), and the next {second} ({number(scores[second])})."
    )
    if best != found:
        reason += f" Its later steps left {counted(found, noun)}."
    return reason


def explain_count(run: Run) -> Count:
    figures = []
    if len(scores := run.metrics.get("count_score", {})) > 1:
        chart = _series(scores, f"number of {run.cluster_noun}s", "score", len(run.clusters))
        caption = "Higher is better. A count that scores nearly as high describes the data about as well."
        figures.append(Figure(chart, caption))
    if len(shares := run.metrics.get("energy_share", {})) > 1:
        chart = _series(shares, "basic patterns kept", "share of the energy", len(run.clusters))
        figures.append(Figure(chart, "How much of the curves the strongest patterns account for together."))
    if len(eigenvalues := run.metrics.get("eigenvalue", {})) > 1:
        caption = "The strength of each pattern that the method found. A sharp step hints at a natural count."
        figures.append(Figure(_series(eigenvalues, "rank", "eigenvalue"), caption))
    return Count(_reason(run), figures)
