"""The columns that are handed on: without the mostly missing ones, and with categories encoded."""

from dataclasses import dataclass

import numpy as np

from shoal.errors import InputError
from shoal.readers.assemble.survey import Survey
from shoal.readers.names import listed
from shoal.schemas.recipe import Recipe


@dataclass(frozen=True)
class Features:
    sources: list[str]  # The input's columns that are kept.
    places: list[int]  # Their places among the spooled values.
    levels: dict[str, list[str]]  # The categories of each text column, in order.
    level_of_code: dict[str, np.ndarray]
    embedding: str | None = None

    @property
    def names(self) -> list[str]:
        if self.embedding:
            return [f"{self.embedding}[{place + 1}]" for place in self.places]  # From 1, as in SQL.
        return [
            name
            for source in self.sources
            for name in ([f"{source}={level}" for level in self.levels[source]] if source in self.levels else [source])
        ]

    def select(self, values: np.ndarray) -> np.ndarray:
        return values if len(self.places) == values.shape[1] else values.take(self.places, axis=1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Give each category a column of 0 and 1. One that the fit never saw is 0 in all."""
        if not self.levels:
            return values
        columns = []
        for source, column in zip(self.sources, values.T, strict=True):
            if source in self.levels:
                level = self.level_of_code[source][np.nan_to_num(column, nan=-1).astype(np.int64)]
                flags = level[:, None] == np.arange(len(self.levels[source]))
                column = np.where(np.isnan(column)[:, None], np.nan, flags).astype(values.dtype)
            columns.append(column)
        return np.ascontiguousarray(np.column_stack(columns))


def choose_features(survey: Survey, recipe: Recipe | None) -> Features:
    plan = survey.plan
    if plan.layout != "long":
        return Features(["value"], [0], {}, {})
    if plan.embedding:
        return Features(plan.values, list(range(plan.embedding_length)), {}, {}, plan.embedding)
    shares = survey.missing / survey.rows
    # Padding and long pauses leave every channel of a series empty alike.
    limit = 0.5 if plan.options.kind == "points" else 1 - (1 - shares.min()) / 2
    places = []
    for place, (name, share) in enumerate(zip(plan.values, shares, strict=True)):
        if name in survey.free_text:
            survey.left_out[name] = "free text"
        elif (share > limit or share == 1) and (not plan.are_named or name in plan.found_categories):
            survey.left_out[name] = "empty" if share == 1 else f"{share:.0%} missing"
        else:
            places.append(place)
    if varying := [place for place in places if place not in survey.steady.places]:
        survey.left_out |= {plan.values[place]: "constant" for place in places if place not in varying}
        places = varying
    for name, (low, high) in survey.counter_spans.items():
        if low in (0, 1) and high - low + 1 == survey.rows and len(places) > 1:
            places = [place for place in places if plan.values[place] != name]
            survey.left_out[name] = "row numbers"
    if not places:
        found = listed(f"{name} ({survey.left_out[name]})" for name in plan.values)
        raise InputError(f"every column of numbers is mostly missing: {found}")
    levels, level_of_code = {}, {}
    fitted = dict(zip(plan.categories, recipe.levels.values() if recipe else [], strict=False))
    for name, book in survey.categories.items():
        if plan.values.index(name) not in places:
            continue
        seen = book.keys.to_pylist()
        levels[name] = fitted.get(name, sorted(seen))
        level_of_code[name] = np.array([levels[name].index(key) if key in levels[name] else -1 for key in seen] + [-1])
        if new := sorted(set(seen).difference(levels[name])):
            survey.notes.append(f"The model has not seen these values of {name}: {listed(new)}.")
        if not levels[name]:
            raise InputError(f"the column {name} has no values")
    return Features([plan.values[place] for place in places], places, levels, level_of_code)
