"""Chooses the columns to cluster on, and says why the others are left out."""

from dataclasses import replace

from shoal.errors import InputError
from shoal.readers import names
from shoal.readers.formats.dataset import Dataset
from shoal.readers.infer.embedding import find_embedding, with_embedding
from shoal.readers.infer.layouts import find_steps
from shoal.readers.infer.plan import MAX_CATEGORIES, Plan
from shoal.readers.infer.sample import Sample
from shoal.readers.infer.time_forms import numeric_date_form
from shoal.readers.names import listed
from shoal.readers.parse.cells import Cell
from shoal.schemas.recipe import Recipe

_KIND_NAMES = {Cell.DATE: "dates", Cell.CLOCK: "times", Cell.TEXT: "text", Cell.OTHER: "lists or bytes"}
LEAST_ROWS_A_CATEGORY = 2  # On average. With fewer, the text names rows and does not group them.


def why_not_a_value(name: str, plan: Plan, dataset: Dataset, sample: Sample) -> str | None:
    is_category = plan.options.categories and sample.kinds[name] == Cell.TEXT
    if sample.kinds[name] in _KIND_NAMES and not is_category:
        return _KIND_NAMES[sample.kinds[name]]
    if name in dataset.partition_columns and (plan.options.kind != "points" or dataset.has_one_partition(name)):
        return "folder names"
    if names.may_be_date(name) and sample.kinds[name] == Cell.NUMBER and numeric_date_form(sample.numbers(name)):
        return "dates"
    if names.is_label(name):
        return "labels"
    if names.is_id(name) or name in sample.codes:
        return "ids"
    if is_category:
        filled = sample.rows - sample.blanks(name)
        return "free text" if sample.distinct(name) > min(MAX_CATEGORIES, filled / LEAST_ROWS_A_CATEGORY) else None
    return "row numbers" if names.is_row_number(name) and sample.is_integer(name) else None


def _without_counters(plan: Plan, dataset: Dataset, sample: Sample) -> Plan:
    suspects = plan.values[:20] + plan.values[20:][-5:]
    if plan.layout == "rows":
        suspects = [] if dataset.first.has_header else plan.values[:1]
    counters = [name for name in suspects if sample.is_running(name, plan.id)]
    if len(counters) < len(plan.values):
        values = [name for name in plan.values if name not in counters]
        plan = replace(plan, values=values, left_out=plan.left_out | dict.fromkeys(counters, "row numbers"))
    if plan.layout != "long" or sample.is_whole:
        return plan
    integers = (name for name in suspects if name in plan.values and sample.is_integer(name))
    return replace(plan, maybe_counters=[name for name in integers if sample.distinct(name) == sample.rows])


def _with_steps_in_order(plan: Plan, dataset: Dataset, sample: Sample) -> Plan:
    """For one curve a row."""
    steps = find_steps(plan.values)
    if steps and (not plan.are_named or len(steps.columns) == len(plan.values)):
        others, first = set(plan.values) - set(steps.columns), dataset.columns[0]
        if plan.id is None and first in others and sample.is_integer(first):  # As in year, Jan, Feb
            plan = replace(plan, id=first)
        left_out = plan.left_out | dict.fromkeys(others - {plan.id}, "not steps of the curve")
        values, times = steps.in_order(plan.options.date_order)
        unit = "sample" if times is None else steps.unit
        plan = replace(plan, values=values, left_out=left_out, step_times=times, step_unit=unit)
    if plan.options.period == "day" and plan.step_unit != "date":  # Each row is a day already.
        return replace(plan, options=plan.options.model_copy(update={"period": None}))
    return plan


def _text_values(plan: Plan, dataset: Dataset, sample: Sample) -> list[str]:
    """The values that are categories. Raises for any other that is not a number."""
    found, position = [], plan.values[:2] if plan.options.lat else []
    for name in filter(None, [*plan.values, plan.weight]):
        kind = sample.kinds.get(name, Cell.TEXT)
        if kind in (Cell.NUMBER, Cell.EMPTY) or name in plan.categories or name == plan.embedding:
            continue
        if kind != Cell.TEXT or plan.options.kind == "curves" or name in (plan.weight, *position):
            raise InputError(f"the column {name} of {dataset.name} is {_KIND_NAMES[kind]}, not numbers")
        found.append(name)
    return found


def _with_found_values(plan: Plan, reasons: dict[str, str | None], dataset: Dataset, sample: Sample) -> Plan:
    values = [name for name, reason in reasons.items() if reason is None]
    if plan.options.kind == "points" and (embedding := find_embedding(reasons, dataset, sample)):
        return replace(plan, values=[embedding], left_out=plan.left_out | dict.fromkeys(values, "beside an embedding"))
    if not values and plan.options.kind != "points":  # In forecasting tables, "target" is the series itself.
        values = [name for name, reason in reasons.items() if reason == "labels"]
    return _without_counters(replace(plan, values=values), dataset, sample)


def _with_found_categories(plan: Plan, reasons: dict[str, str | None], sample: Sample) -> Plan:
    """Text has no reason against it only with --categories."""
    found = [name for name, reason in reasons.items() if reason is None and sample.kinds[name] == Cell.TEXT]
    return replace(plan, values=list(dict.fromkeys(plan.values + found)), found_categories=found)


def with_values(plan: Plan, dataset: Dataset, sample: Sample, recipe: Recipe | None) -> Plan:
    """`plan` has every other role. Its values, if it has any, are the user's or the model's."""
    reasons = {name: why_not_a_value(name, plan, dataset, sample) for name in plan.unassigned(dataset.columns)}
    ignored, plan = plan.left_out, replace(plan, are_named=bool(plan.values))
    if not plan.are_named:
        plan = _with_found_values(plan, reasons, dataset, sample)
    if plan.options.kind == "points":
        plan = with_embedding(plan, dataset, sample, recipe)
    if not recipe:
        plan = _with_found_categories(plan, reasons, sample)
    if plan.layout == "rows":
        plan = _with_steps_in_order(plan, dataset, sample)
    chosen = {*plan.values, plan.id}
    others = {name: plan.left_out.get(name) or why or "not named" for name, why in reasons.items()}
    plan = replace(plan, left_out=ignored | {name: why for name, why in others.items() if name not in chosen})
    if not plan.values:
        found = [*filter(None, [plan.id, *plan.time]), *(f"{name} ({why})" for name, why in plan.left_out.items())]
        raise InputError(f"{dataset.name} has no numbers to cluster in {listed(found)}: give --values")
    categories = _text_values(plan, dataset, sample)
    return plan if recipe else replace(plan, categories=categories)
