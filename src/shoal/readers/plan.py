"""Decides what each column is for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shoal.errors import InputError
from shoal.readers import names
from shoal.readers.cells import Cell
from shoal.readers.clock import Clock
from shoal.readers.dataset import FILE_COLUMN, Dataset
from shoal.readers.layouts import Layout, choose_layout, find_steps
from shoal.readers.names import Names, listed
from shoal.readers.roles import complete_time, find_item_id, find_time_and_id, time_candidates
from shoal.readers.sample import Sample
from shoal.readers.times import find_clock, numeric_date_form
from shoal.schemas.reading import ReadOptions

_KIND_NAMES = {Cell.DATE: "dates", Cell.CLOCK: "times", Cell.TEXT: "text", Cell.OTHER: "lists or bytes"}


@dataclass
class Plan:
    options: ReadOptions
    layout: Layout = "long"
    id: str | None = None
    id_parts: list[str] = field(default_factory=list)  # The columns of an id like "store,item".
    time: list[str] = field(default_factory=list)
    by: str | None = None
    weight: str | None = None
    values: list[str] = field(default_factory=list)
    are_named: bool = False  # Values that were asked for stay, however much of them is missing.
    categories: list[str] = field(default_factory=list)  # The values that are text.
    clock: Clock | None = None
    maybe_counters: list[str] = field(default_factory=list)  # Only the whole input can tell if they number the rows.
    step_times: np.ndarray | None = None  # One curve a row: the time of each of the values.
    step_unit: str = "sample"
    left_out: dict[str, str] = field(default_factory=dict)  # Each column, and why.
    notes: list[str] = field(default_factory=list)

    @property
    def is_cut(self) -> bool:
        return bool(self.options.period or self.options.window)

    @property
    def is_melted(self) -> bool:
        """Whether each cell of a wide table becomes a reading of its own."""
        return self.layout == "columns" or (self.layout == "rows" and self.is_cut)

    @property
    def has_series(self) -> bool:
        """Whether rows are gathered by id. Otherwise each row is an item."""
        return self.options.kind != "points" and (self.layout == "long" or self.is_melted)

    @property
    def is_timed(self) -> bool:
        """Whether each reading of a series comes with a time."""
        return bool(self.time) or self.layout == "rows"

    @property
    def unit(self) -> str:
        """What the times along a series are: "date", "hour", "time", or "sample" when there are none."""
        if self.layout != "rows":
            return self.clock.unit if self.clock else "sample"
        dated = self.is_cut and self.step_unit == "hour" and self.clock and self.clock.unit == "date"
        return "date" if dated else self.step_unit


class _Planner:
    def __init__(self, dataset: Dataset, sample: Sample, options: ReadOptions, recipe: dict[str, Any]) -> None:
        self.dataset, self.sample, self.options, self.recipe = dataset, sample, options, recipe
        self.names = Names(dataset.columns + [FILE_COLUMN] * dataset.has_file_column, dataset.name)
        self.plan = Plan(options)

    def given(self, option: str, optional: bool = False) -> str | None:
        name = getattr(self.options, option)
        if name is None:
            return None
        return self.names.get(name) if optional else self.names.find(name, f" for --{option}")

    def parts(self, name: str) -> list[str]:
        """A column's name, or several with commas between."""
        return [name] if self.names.get(name) else [part.strip() for part in name.split(",")]

    def take_id(self, name: str, wanted_by: str) -> None:
        plan = self.plan
        # New data may hold one series, or rows without names.
        optional = self.recipe and (self.options.kind != "curves" or plan.is_cut or self.recipe["layout"] != "long")
        if optional and not all(map(self.names.get, self.parts(name))):
            return
        parts = [self.names.find(part, wanted_by) for part in self.parts(name)]
        plan.id = ",".join(parts)
        if len(parts) > 1:
            plan.id_parts = parts
            self.sample.add_joint_key(plan.id, parts)

    def given_list(self, option: str) -> list[str]:
        asked = getattr(self.options, option)
        if self.recipe and option == "ignore":
            return list(filter(None, map(self.names.get, asked)))
        return list(dict.fromkeys(self.names.find(name, f" for --{option}") for name in asked))

    @property
    def free(self) -> list[str]:
        plan = self.plan
        taken = {plan.id, *plan.id_parts, plan.by, plan.weight, *plan.time, *plan.values, *plan.left_out}
        return [name for name in self.dataset.columns if name not in taken]

    def take_given(self) -> None:
        plan, options, fitted = self.plan, self.options, self.recipe
        plan.by, plan.weight = self.given("by"), self.given("weight", optional=bool(fitted))
        if options.id is not None:
            self.take_id(options.id, " for --id")
        elif fitted and fitted["id"] and (options.layout or fitted["layout"]) == fitted["layout"]:
            self.take_id(fitted["id"], ", which named the model's curves")
        plan.left_out = dict.fromkeys(self.given_list("ignore"), "ignored")
        position = [name for name in (self.given("lat"), self.given("lon")) if name]
        if not (fitted and fitted["layout"] == "columns"):
            plan.values = list(dict.fromkeys(position + self.given_list("values")))
        if options.time is not None:
            time = [self.names.find(part, " for --time") for part in self.parts(options.time)]
            alone = len(time) == 1 and time[0] in self.sample.kinds
            plan.time = complete_time(self.sample, time[0], self.free) if alone else time
        for name in (plan.id, *plan.id_parts, plan.by):
            if name and self.sample.kinds.get(name) == Cell.OTHER:
                raise InputError(f"the column {name} holds lists or bytes, so it cannot name anything")
        if clash := {plan.id, *plan.id_parts, plan.by, *plan.time}.intersection(plan.values):
            raise InputError(f"{clash.pop()} cannot be both a value and the --id, --time or --by column")

    def take_fitted(self) -> None:
        plan, fitted = self.plan, self.recipe
        plan.values = [self.names.find(name, ", which the model needs") for name in fitted["values"]]
        plan.categories = [self.names.find(name) for name in fitted["categories"]]
        width = len(self.dataset.first.columns)
        if not self.dataset.first.has_header and width != fitted["width"]:
            raise InputError(f"{self.dataset.name} has {width} unnamed columns, and the fit's had {fitted['width']}")
        if not plan.time and not all(map(self.names.get, fitted["time"])):
            plan.time = next(iter(time_candidates(self.sample, self.free)[0]), [])  # Spelt another way?
        plan.time = plan.time or [self.names.find(name, ", the model's time") for name in fitted["time"]]

    def why_not_a_value(self, name: str) -> str | None:
        sample = self.sample
        if sample.kinds[name] in _KIND_NAMES:
            return _KIND_NAMES[sample.kinds[name]]
        if name in self.dataset.partition_columns:
            varies_by_row = self.options.kind == "points" and not self.dataset.has_one_partition(name)
            if not varies_by_row:
                return "folder names"
        if names.may_be_date(name) and sample.kinds[name] == Cell.NUMBER and numeric_date_form(sample.numbers(name)):
            return "dates"
        if names.is_label(name):
            return "labels"
        if names.is_id(name) or name in sample.codes:
            return "ids"
        return "row numbers" if names.is_row_number(name) and sample.is_integer(name) else None

    def numeric(self) -> list[str]:
        return self.plan.values or [name for name in self.free if not self.why_not_a_value(name)]

    @property
    def may_name_by_file(self) -> bool:
        taken = FILE_COLUMN in (self.plan.by, *self.plan.left_out)
        return len(self.dataset.paths) > 1 and self.dataset.has_file_column and not taken

    def files_overlap(self) -> bool:
        """Whether two files cover the same times, and so cannot be parts of one series."""
        ends = np.cumsum(self.sample.file_rows)
        if len(ends) < 2 or not self.plan.time:
            return False
        first, second = np.split(self.sample.keys(*self.plan.time), ends[:-1])[:2]
        return bool(np.isin(second, first).mean() > 0.5)

    def choose_series(self) -> None:
        plan, options, sample = self.plan, self.options, self.sample
        layout = options.layout
        whole_curves = options.kind == "curves" and not plan.is_cut
        given_id, given_time, free = plan.id, plan.time, self.free
        plan.time, plan.id = find_time_and_id(sample, free, plan.time, plan.id, plan.by, whole_curves)
        if options.kind == "curves" and layout is None and self.numeric():
            row_key = find_item_id(sample, self.free, may_repeat=False)
            by_file = plan.id is None and self.may_name_by_file and self.files_overlap()
            key = FILE_COLUMN if by_file else plan.id
            fitted = self.recipe.get("layout")
            layout = choose_layout(sample, self.numeric(), plan.time, key, row_key, plan.is_cut, fitted)
        plan.layout = layout or "long"
        if plan.layout == "rows":
            dated = plan.time and sample.is_dated(plan.time[0])
            plan.time = given_time or (plan.time[:1] if dated else [])
            row_id = find_item_id(sample, [name for name in free if name not in plan.time], may_repeat=True)
            # Beside a date, the id is what tells one day's rows apart.
            by_series = (
                not given_id and dated and sample.distinct(plan.id, *plan.time) > sample.distinct(row_id, *plan.time)
            )
            plan.id = given_id or (plan.id if by_series and plan.id and sample.is_name(plan.id) else row_id)
        elif plan.layout == "columns":
            plan.id = None
        elif plan.id is None and self.may_name_by_file:
            plan.id = FILE_COLUMN if whole_curves or self.files_overlap() else None

    def choose_values(self) -> None:
        plan, sample = self.plan, self.sample
        plan.are_named = bool(plan.values)
        reasons = {name: self.why_not_a_value(name) for name in self.free}
        if not plan.are_named:
            plan.values = [name for name, reason in reasons.items() if reason is None]
            # In forecasting tables, "target" is the series itself.
            plan.values = plan.values or [
                name for name in reasons if reasons[name] == "labels" and self.options.kind != "points"
            ]
            suspects = plan.values[:20] + plan.values[20:][-5:]
            if plan.layout == "rows":
                suspects = [] if self.dataset.first.has_header else plan.values[:1]
            counters = [name for name in suspects if sample.is_running(name, plan.id)]
            if len(counters) < len(plan.values):
                reasons |= dict.fromkeys(counters, "row numbers")
                plan.values = [name for name in plan.values if name not in counters]
            if plan.layout == "long" and not sample.is_whole:
                integers = (name for name in suspects if name in plan.values and sample.is_integer(name))
                plan.maybe_counters = [name for name in integers if sample.distinct(name) == sample.rows]
        if plan.layout == "rows":
            self.order_steps(reasons)
        chosen = {*plan.values, plan.id}
        plan.left_out |= {name: why or "not named" for name, why in reasons.items() if name not in chosen}
        if not plan.values:
            found = [f"{name} ({why})" for name, why in plan.left_out.items()]
            found = [*filter(None, [plan.id, *plan.time]), *found]
            raise InputError(f"{self.dataset.name} has no numbers to cluster in {listed(found)}: give --values")
        self.check_values()

    def order_steps(self, reasons: dict[str, str | None]) -> None:
        plan, steps = self.plan, find_steps(self.plan.values)
        if steps and (not plan.are_named or len(steps.columns) == len(plan.values)):
            others, first = set(plan.values) - set(steps.columns), self.dataset.first.columns[0]
            reasons |= dict.fromkeys(others, "not steps of the curve")
            if plan.id is None and first in others and self.sample.is_integer(first):  # As in year, Jan, Feb
                plan.id = first
            plan.values, plan.step_times = steps.in_order(self.options.date_order)
            plan.step_unit = "sample" if plan.step_times is None else steps.unit
        if self.options.period == "day" and plan.step_unit != "date":  # Each row is a day already.
            plan.options = self.options.model_copy(update={"period": None})

    def check_values(self) -> None:
        plan, options = self.plan, self.options
        position = plan.values[:2] if options.lat else []
        for name in filter(None, [*plan.values, plan.weight]):
            kind = self.sample.kinds.get(name, Cell.TEXT)
            if kind in (Cell.NUMBER, Cell.EMPTY) or name in plan.categories:
                continue
            if kind != Cell.TEXT or options.kind == "curves" or name in (plan.weight, *position):
                raise InputError(f"the column {name} of {self.dataset.name} is {_KIND_NAMES[kind]}, not numbers")
            if not self.recipe:
                plan.categories.append(name)

    def make(self) -> Plan:
        plan, options, fitted = self.plan, self.options, self.recipe
        self.take_given()
        if fitted and (options.layout or fitted["layout"]) == fitted["layout"] == "long":
            self.take_fitted()
        elif options.kind == "points":
            plan.id = plan.id or find_item_id(self.sample, self.free, may_repeat=False)
        else:
            self.choose_series()
        self.choose_values()
        if plan.time:
            plan.clock, plan.notes = find_clock(self.dataset, self.sample, plan.time, options, fitted)
        if plan.options.period and plan.unit != "date":
            found = f"{listed(plan.time)} holds none" if plan.time else f"{self.dataset.name} has none"
            raise InputError(f"--period needs dates, and {found}: name them with --time, or use --window")
        if options.kind == "curves" and plan.layout == "long" and not (plan.id or plan.is_cut or fitted):
            raise InputError(
                f"{self.dataset.name} reads as 1 curve, and at least 2 are needed: "
                "name the curves with --id, or cut it with --period or --window"
            )
        return plan


def make_plan(dataset: Dataset, sample: Sample, options: ReadOptions, recipe: dict[str, Any]) -> Plan:
    """`recipe` is empty, except when new data is read for a fitted model."""
    return _Planner(dataset, sample, options, recipe).make()
