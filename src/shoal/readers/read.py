"""The one reading path.

A sample settles what each column is for. The first pass parses every row into a spool and surveys the whole
input; the second hands on its items in order. Neither holds a large input in memory.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from shoal.errors import InputError
from shoal.numerics.threads import iterate_in_threads
from shoal.readers.batches import Batch, Reading
from shoal.readers.curves import CurveBatches
from shoal.readers.dataset import Dataset
from shoal.readers.features import choose_features
from shoal.readers.frame import Frame
from shoal.readers.names import listed
from shoal.readers.parse import Parser
from shoal.readers.plan import Plan, make_plan
from shoal.readers.points import point_batches
from shoal.readers.repeats import stop_if_files_overlap
from shoal.readers.sample import Sample
from shoal.readers.sequences import sequence_batches
from shoal.readers.summary import column_notes
from shoal.readers.survey import Survey
from shoal.schemas.input import InputLedger
from shoal.schemas.reading import ReadOptions

# The options that say what the data means, not how it is saved. New data is read with those of the fit.
_FITTED_OPTIONS = (
    *("by", "lat", "lon", "ignore", "missing", "period", "window", "step", "max_gap", "repeats"),
    *("layout", "timezone", "source_timezone"),
)


def _check_later_columns(dataset: Dataset, plan: Plan) -> None:
    later = dataset.later_columns
    if later and plan.layout != "long" and not plan.are_named:
        name, file = next(iter(later.items()))
        raise InputError(f"{file} has a column {name} that {dataset.first.name} lacks: name the --values to read")
    plan.left_out |= dict.fromkeys(later, f"not in {dataset.first.name}")


def _first_pass(dataset: Dataset, options: ReadOptions, recipe: dict[str, Any], scratch: Path) -> tuple[Sample, Survey]:
    sample = Sample(dataset)
    plan = make_plan(dataset, sample, options, recipe)
    parser = Parser(plan, sample.decimal or recipe.get("decimal"), dataset.first.semicolons)
    survey = Survey(plan, scratch)
    survey.run(iterate_in_threads(parser, dataset.parts(parser.wanted)))
    return sample, survey


def read_input(
    options: ReadOptions, keep: Callable[[Batch], None], *, scratch: Path, recipe: dict[str, Any] | None = None
) -> Reading:
    """Hand the input's usable items to `keep`, batch by batch. `scratch` is a private folder to spill to.

    With the `recipe` of a fit, new data is read into the same columns. An InputError may come after batches.
    """
    recipe = recipe or {}
    unset = {name: value for name, value in recipe.get("options", {}).items() if not getattr(options, name)}
    options = options.model_copy(update=unset)
    dataset = Dataset(options, scratch)
    sample, survey = _first_pass(dataset, options, recipe, scratch)
    if survey.total_lines:  # They may have swayed the columns' roles too.
        dataset.total_lines = survey.total_lines
        del survey
        sample, survey = _first_pass(dataset, options, recipe, scratch)
    plan = survey.plan
    _check_later_columns(dataset, plan)
    stop_if_files_overlap(survey)
    features = choose_features(survey, recipe)
    if recipe and len(features.names) != len(recipe["columns"]):
        raise InputError(
            f"the model needs {listed(recipe['columns'])}, and {dataset.name} has {listed(features.names)}"
        )

    frame = Frame(*recipe["frame"]) if recipe.get("frame") else None
    curves = CurveBatches(survey, features, frame) if options.kind == "curves" else None
    batches: Iterable[Batch] = curves or (point_batches if options.kind == "points" else sequence_batches)(
        survey, features
    )
    ledger = InputLedger(options, len(features.names))
    for batch in batches:
        ledger.record(batch.data, batch.items["item"].to_numpy())
        keep(batch)
    rejects = survey.rejects.table()
    ledger.validate(rejects)

    recipe = recipe or {
        "options": {name: getattr(options, name) for name in _FITTED_OPTIONS},
        "layout": plan.layout,
        "id": plan.id,
        "time": plan.time,
        "width": len(dataset.first.columns),
        "values": features.sources,
        "categories": list(features.levels),
        "levels": list(features.levels.values()),
        "columns": features.names,
        "order": plan.clock and plan.clock.order,
        "decimal": options.decimal or sample.decimal,
        "frame": curves and curves.cutter.frame and list(curves.cutter.frame),
        "slots": plan.clock and plan.clock.slots and list(plan.clock.slots),
    }
    notes = column_notes(survey, features) + dataset.notes + plan.notes
    return Reading(recipe["columns"], survey.rows, rejects, notes, recipe, curves.axis() if curves else None)
