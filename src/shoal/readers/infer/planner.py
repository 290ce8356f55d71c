"""Decides what each column is for: from the options, then the fit's recipe, then the data."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.errors import InputError
from shoal.readers.formats.dataset import FILE_COLUMN, Dataset
from shoal.readers.infer.ids import find_item_id, find_time_and_id
from shoal.readers.infer.layouts import choose_layout
from shoal.readers.infer.plan import Plan
from shoal.readers.infer.sample import Sample
from shoal.readers.infer.time_columns import complete_time, time_candidates
from shoal.readers.infer.time_forms import find_clock
from shoal.readers.infer.values import why_not_a_value, with_values
from shoal.readers.names import Names, listed
from shoal.readers.parse.cells import Cell
from shoal.schemas.positions import position_columns
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe


@dataclass(frozen=True)
class _Planner:
    """Each `with_` method returns a plan with more of its roles settled."""

    dataset: Dataset
    sample: Sample
    options: ReadOptions
    recipe: Recipe | None
    names: Names

    def free(self, plan: Plan) -> list[str]:
        return plan.unassigned(self.dataset.columns)

    def given(self, option: str, optional: bool = False) -> str | None:
        name = getattr(self.options, option)
        if name is None:
            return None
        return self.names.get(name) if optional else self.names.find(name, f" for --{option}")

    def given_list(self, option: str) -> list[str]:
        asked = getattr(self.options, option)
        if self.recipe and option == "ignore":
            return list(filter(None, map(self.names.get, asked)))
        return list(dict.fromkeys(self.names.find(name, f" for --{option}") for name in asked))

    def parts(self, name: str) -> list[str]:
        """A column's name, or several with commas between."""
        return [name] if self.names.get(name) else [part.strip() for part in name.split(",")]

    def with_id(self, plan: Plan, name: str, wanted_by: str) -> Plan:
        # New data may hold one series, or rows without names.
        optional = self.recipe and (self.options.kind != "curves" or plan.is_cut or self.recipe.layout != "long")
        if optional and not all(map(self.names.get, self.parts(name))):
            return plan
        parts = [self.names.find(part, wanted_by) for part in self.parts(name)]
        if len(parts) == 1:
            return replace(plan, id=parts[0])
        self.sample.add_joint_key(",".join(parts), parts)
        return replace(plan, id=",".join(parts), id_parts=parts)

    def from_options(self) -> Plan:
        options, recipe = self.options, self.recipe
        plan = Plan(options, by=self.given("by"), weight=self.given("weight", optional=recipe is not None))
        if options.id is not None:
            plan = self.with_id(plan, options.id, " for --id")
        elif recipe and recipe.id and options.layout in (None, recipe.layout):
            plan = self.with_id(plan, recipe.id, ", which named the model's curves")
        plan = replace(plan, left_out=dict.fromkeys(self.given_list("ignore"), "ignored"))
        if options.position:
            position = position_columns(options.position)
        else:
            position = [name for name in (self.given("lat"), self.given("lon")) if name]
        if not (recipe and recipe.layout == "columns"):
            plan = replace(plan, values=list(dict.fromkeys(position + self.given_list("values"))))
        if options.time is not None:
            time = [self.names.find(part, " for --time") for part in self.parts(options.time)]
            alone = len(time) == 1 and time[0] in self.sample.kinds
            plan = replace(plan, time=complete_time(self.sample, time[0], self.free(plan)) if alone else time)
        for name in (plan.id, *plan.id_parts, plan.by):
            if name and self.sample.kinds.get(name) == Cell.OTHER:
                raise InputError(f"the column {name} holds lists or bytes, so it cannot name anything")
        if clash := {plan.id, *plan.id_parts, plan.by, *plan.time}.intersection(plan.values):
            raise InputError(f"{clash.pop()} cannot be both a value and the --id, --time or --by column")
        return plan

    def with_fitted_columns(self, plan: Plan, recipe: Recipe) -> Plan:
        values = [self.names.find(name, ", which the model needs") for name in recipe.values]
        plan = replace(plan, values=values, categories=[self.names.find(name) for name in recipe.levels])
        width, time = len(self.dataset.first.columns), plan.time
        if not self.dataset.first.has_header and width != recipe.width:
            raise InputError(f"{self.dataset.name} has {width} unnamed columns, and the fit's had {recipe.width}")
        if not time and not all(map(self.names.get, recipe.time)):
            time = next(iter(time_candidates(self.sample, self.free(plan))[0]), [])  # Spelt another way?
        return replace(plan, time=time or [self.names.find(name, ", the model's time") for name in recipe.time])

    def may_name_by_file(self, plan: Plan) -> bool:
        taken = FILE_COLUMN in (plan.by, *plan.left_out)
        return plan.id is None and len(self.dataset.paths) > 1 and self.dataset.has_file_column and not taken

    def files_overlap(self, plan: Plan) -> bool:
        """Whether two files cover the same times, and so cannot be parts of one series."""
        ends = np.cumsum(self.sample.file_rows)
        if len(ends) < 2 or not plan.time:
            return False
        first, second = np.split(self.sample.keys(*plan.time), ends[:-1])[:2]
        return bool(np.isin(second, first).mean() > 0.5)

    def with_layout(self, plan: Plan) -> Plan:
        if self.options.layout or self.options.kind != "curves":
            return replace(plan, layout=self.options.layout or "long")
        free = self.free(plan)
        numeric = plan.values or [name for name in free if not why_not_a_value(name, plan, self.dataset, self.sample)]
        if not numeric:
            return plan
        key = FILE_COLUMN if self.may_name_by_file(plan) and self.files_overlap(plan) else plan.id
        row_key = find_item_id(self.sample, free, may_repeat=False)
        fitted = self.recipe.layout if self.recipe else None
        return replace(plan, layout=choose_layout(self.sample, numeric, plan.time, key, row_key, plan.is_cut, fitted))

    def with_row_keys(self, plan: Plan, given: Plan) -> Plan:
        """For one curve a row, whose id and date stand beside its steps."""
        sample = self.sample
        dated = bool(plan.time) and sample.is_dated(plan.time[0])
        time = given.time or (plan.time[:1] if dated else [])
        if given.id:
            return replace(plan, time=time)
        row_id = find_item_id(sample, [name for name in self.free(given) if name not in time], may_repeat=True)
        # Beside a date, the id is what tells one day's rows apart.
        if dated and plan.id and sample.is_name(plan.id):
            row_id = max(row_id, plan.id, key=lambda name: sample.distinct(name, *time))
        return replace(plan, time=time, id=row_id)

    def with_series(self, given: Plan) -> Plan:
        whole_curves = self.options.kind == "curves" and not given.is_cut
        time, key = find_time_and_id(self.sample, self.free(given), given.time, given.id, given.by, whole_curves)
        plan = self.with_layout(replace(given, time=time, id=key))
        if plan.layout == "rows":
            return self.with_row_keys(plan, given)
        if plan.layout == "columns":
            return replace(plan, id=None)
        if self.may_name_by_file(plan) and (whole_curves or self.files_overlap(plan)):
            return replace(plan, id=FILE_COLUMN)
        return plan


def make_plan(dataset: Dataset, sample: Sample, options: ReadOptions, recipe: Recipe | None) -> Plan:
    """There is a `recipe` when new data is read for a fitted model."""
    names = Names([*dataset.columns, FILE_COLUMN] if dataset.has_file_column else dataset.columns, dataset.name)
    planner = _Planner(dataset, sample, options, recipe, names)
    plan = planner.from_options()
    if recipe and recipe.layout == "long" and options.layout in (None, "long"):
        plan = planner.with_fitted_columns(plan, recipe)
    elif options.kind == "points":
        plan = replace(plan, id=plan.id or find_item_id(sample, planner.free(plan), may_repeat=False))
    else:
        plan = planner.with_series(plan)
    plan = with_values(plan, dataset, sample, recipe)
    if plan.time:
        clock, notes = find_clock(dataset, sample, plan.time, options, recipe)
        plan = replace(plan, clock=clock, notes=notes)
    if plan.options.period and plan.unit != "date":
        found = f"{listed(plan.time)} holds none" if plan.time else f"{dataset.name} has none"
        raise InputError(f"--period needs dates, and {found}: name them with --time, or use --window")
    if options.kind == "curves" and plan.layout == "long" and not (plan.id or plan.is_cut or recipe):
        raise InputError(
            f"{dataset.name} reads as 1 curve, and at least 2 are needed: "
            "name the curves with --id, or cut it with --period or --window"
        )
    return plan
