"""Each cluster in one sentence, for the summary, the report and `shoal explain`."""

import math
from datetime import datetime, timedelta

import numpy as np

from shoal.explain.fit import Fit
from shoal.explain.traits import Trait, choose_traits
from shoal.wording import WEEKDAYS, distance, listed, moment, number, shortened

TYPICAL_ITEMS = 3
LONGEST_NAME = 60
LIKELY_YEARS = range(1900, 2100)  # Written without a comma.
PLAIN = "No single column sets it apart."


def _rounded(value: float, span: float) -> str:
    """To two digits, or to as many as tell apart clusters that lie within `span`."""
    step = min(abs(value) / 10, span / 20)
    if step <= 0:
        return number(value)
    near = round(float(value), -math.floor(math.log10(step)))
    text = number(near, None if near % 1 == 0 else step)
    return text.replace(",", "") if near in LIKELY_YEARS else text


class _Columns:
    """Puts a cluster's traits into words."""

    def __init__(self, fit: Fit, first: int) -> None:
        """Leaves out the features before `first`."""
        self.sources = fit.sources[first:]
        self.mean, self.median, self.spread = (fit.profile(name)[:, first:] for name in ("mean", "median", "spread"))
        self.sizes = np.array(list(fit.sizes.values()))
        self.spans = np.fmax.reduce(self.mean) - np.fmin.reduce(self.mean)
        self.overall = self.sizes @ np.nan_to_num(self.mean) / np.maximum(self.sizes @ np.isfinite(self.mean), 1)
        self.traits: list[list[Trait]] = [[] for _ in self.sizes]
        if self.sources:
            _, columns = np.unique([name for name, _ in self.sources], return_inverse=True)
            is_category = np.array([level is not None for _, level in self.sources])
            self.traits = choose_traits(self.mean, self.spread, self.sizes, columns, is_category)

    def _amount(self, place: int, trait: Trait, is_first: bool) -> str:
        means, median = self.mean[:, trait.feature], self.median[place, trait.feature]
        span, overall = self.spans[trait.feature], self.overall[trait.feature]
        # Where most rows hold the same value, such as 0, the median hides what is high or low.
        hides = {"high": median < overall, "low": median > overall, "middling": False}[trait.side]
        if hides or np.isnan(median):
            return f"{_rounded(means[place], span)} on average"
        return f"typically {_rounded(median, span)}" if is_first else _rounded(median, span)

    def _statement(self, place: int, feature: int) -> str | None:
        """For a category, or for a number that all of the cluster's rows share."""
        level, mean = self.sources[feature][1], self.mean[place, feature]
        if level is None:
            digits = 15 if mean % 1 == 0 else 7  # A fraction may have been a float32.
            return f"is {mean:.{digits}g}" if self.spread[place, feature] == 0 else None
        return f"{'is' if mean > 0.5 else 'is often'} {shortened(level, LONGEST_NAME)} ({mean:.0%})"

    def clauses(self, place: int, opens: bool) -> list[str]:
        """Such as "high Income (typically 78,000) and Wine (620)", strongest first. `opens` a sentence, or not."""
        amounts: dict[str, list[str]] = {}
        clauses: dict[str | int, str] = {}  # Amounts on one side share a clause.
        for trait in self.traits[place]:
            name = shortened(self.sources[trait.feature][0], LONGEST_NAME)
            if statement := self._statement(place, trait.feature):
                clauses[trait.feature] = f"{name} {statement}"
                continue
            phrase = f"{name} ({self._amount(place, trait, is_first=not amounts)})"
            amounts.setdefault(trait.side, []).append(phrase)
            leads = opens and next(iter(clauses), trait.side) == trait.side
            clauses[trait.side] = f"{trait.side.capitalize() if leads else trait.side} {listed(amounts[trait.side])}"
        return list(clauses.values())


def _sentence(clauses: list[str]) -> str:
    return "; ".join(clauses) + "." if clauses else PLAIN


def _by_columns(fit: Fit) -> list[str]:
    if len(fit.sizes) == 1:
        return ["There is no other to set it apart from."]
    columns = _Columns(fit, first=0)
    return [_sentence(columns.clauses(place, opens=True)) for place in range(len(fit.sizes))]


def _by_places(fit: Fit) -> list[str]:
    columns = _Columns(fit, first=2)
    places = fit.tables["places"].sort_by("cluster").to_pylist()
    centres = (
        f"Around {row['lat']:.5f}, {row['lon']:.5f} (radius {distance(round(row['radius_m']))})" for row in places
    )
    return [_sentence([centre, *columns.clauses(place, opens=False)]) for place, centre in enumerate(centres)]


def _directions(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def _by_typical_items(fit: Fit) -> list[str]:
    """The places of an embedding mean nothing to a reader, so name the sampled items nearest each centre."""
    values, clusters = fit.examples()
    items = fit.tables["examples"].select(["item", "item_id"]).to_pylist()
    names = [shortened(row["item_id"] or str(row["item"]), LONGEST_NAME) for row in items]
    sentences = []
    for cluster, centre in zip(fit.sizes, fit.profile("mean"), strict=True):
        members = np.flatnonzero(clusters == cluster)
        nearest = members[np.argsort(-_directions(values[members]) @ centre, kind="stable")]
        typical = list(dict.fromkeys(names[member] for member in nearest))[:TYPICAL_ITEMS]
        sentences.append(f"Typical items: {listed(typical)}." if typical else PLAIN)
    return sentences


def _time_along(fit: Fit, axis: float) -> str:
    match fit.axis_unit:
        case "hour":
            hours, minutes = divmod(round(axis * 60), 60)
            if fit.recipe.options.get("period") == "week":
                return f"{WEEKDAYS[hours // 24 % 7]} {hours % 24:02}:{minutes:02}"
            return f"{hours:02}:{minutes:02}"
        case "date":
            return moment(datetime(1970, 1, 1) + timedelta(seconds=round(axis)))
        case "share":
            return f"{axis:.0f}% of its length"
        case "time":
            return f"time {number(axis)}"
    return f"reading {axis:.0f}"


def _by_shapes(fit: Fit) -> list[str]:
    """Where the first channel of the mean curve is highest and lowest."""
    channel = fit.features[0]
    profiles = fit.tables["profiles"].select(["cluster", "feature", "axis", "mean"]).to_pandas()
    sentences = []
    for _, curve in profiles[profiles["feature"] == channel].groupby("cluster"):
        top, bottom = (curve.loc[at] for at in (curve["mean"].idxmax(), curve["mean"].idxmin()))
        span = top["mean"] - bottom["mean"]
        if span <= 1e-9 * abs(top["mean"]):
            sentences.append(f"Flat, with {channel} at {number(top['mean'])} on average.")
            continue
        high, low = (f"{_time_along(fit, end['axis'])} ({_rounded(end['mean'], span)})" for end in (top, bottom))
        sentences.append(f"On average, {channel} peaks at {high} and is lowest at {low}.")
    return sentences


def describe_clusters(fit: Fit) -> dict[int, str]:
    """By cluster, in order."""
    if not fit.sizes:
        return {}
    if fit.kind == "curves":
        describe = _by_shapes
    elif fit.recipe.embedding:
        describe = _by_typical_items
    else:
        describe = _by_places if fit.recipe.options.get("lat") else _by_columns
    return dict(zip(fit.sizes, describe(fit), strict=True))
