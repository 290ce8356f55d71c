"""The one reading path.

A sample settles what each column is for. The first pass parses each file into slabs and surveys them
all; the second hands on its items in order. Neither holds a large input in memory.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

from shoal.engine.job_runner import JobRunner
from shoal.errors import InputError
from shoal.readers.assemble.chunks import Parser
from shoal.readers.assemble.curves import CurveBatches
from shoal.readers.assemble.features import Features, choose_features
from shoal.readers.assemble.frame import Frame
from shoal.readers.assemble.notes import column_notes
from shoal.readers.assemble.points import point_batches
from shoal.readers.assemble.repeats import stop_if_files_overlap
from shoal.readers.assemble.sequences import sequence_batches
from shoal.readers.assemble.shares import parse_dataset
from shoal.readers.assemble.survey import Survey
from shoal.readers.batches import Batch, Reading
from shoal.readers.formats.dataset import Dataset
from shoal.readers.formats.inputs import Input
from shoal.readers.infer.plan import Plan
from shoal.readers.infer.planner import make_plan
from shoal.readers.infer.sample import Sample
from shoal.readers.names import listed
from shoal.readers.parse.dates import SECOND
from shoal.readers.tagged import find_tag, has_unsure_id, read_tagged, refuse_concurrent
from shoal.schemas.input import InputLedger
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe

# The options that say what the data means, not how it is saved. New data is read with those of the fit.
_FITTED_OPTIONS = (
    *("by", "lat", "lon", "ignore", "missing", "period", "window", "step", "max_gap", "repeats"),
    *("layout", "timezone", "source_timezone"),
)


def _first_pass(dataset: Dataset, sample: Sample, plan: Plan, recipe: Recipe | None, run: JobRunner) -> Survey:
    decimal = sample.decimal or (recipe.decimal if recipe else None)
    parser = Parser(
        plan, decimal, dataset.first.semicolons, set(filter(sample.is_iso, sample.columns.keys() & plan.time))
    )
    survey = Survey(plan, run)
    survey.add(parse_dataset(dataset, parser, run))
    return survey


def _check_later_columns(dataset: Dataset, survey: Survey) -> None:
    later = dataset.later_columns
    if later and survey.plan.layout != "long" and not survey.plan.are_named:
        name, file = next(iter(later.items()))
        raise InputError(f"{file} has a column {name} that {dataset.first.name} lacks: name the --values to read")
    survey.left_out |= dict.fromkeys(later, f"not in {dataset.first.name}")


def _write_recipe(
    options: ReadOptions, dataset: Dataset, sample: Sample, survey: Survey, features: Features, frame: Frame | None
) -> Recipe:
    plan = survey.plan
    is_table = options.kind == "points"
    return Recipe(
        options={name: getattr(options, name) for name in _FITTED_OPTIONS},
        layout=plan.layout,
        id=plan.id,
        time=plan.time,
        width=len(dataset.first.columns),
        values=features.sources,
        levels=features.levels,
        columns=features.names,
        date_order=plan.clock.order if plan.clock else None,
        decimal=options.decimal or sample.decimal,
        frame=list(frame) if frame else None,
        slots=list(plan.clock.slots) if plan.clock and plan.clock.slots else None,
        embedding=plan.embedding,
        with_blanks=list(compress(plan.values, survey.missing)) if is_table else [],
        decorated=[name for name in features.sources if name in sample.decorated] if is_table else [],
    )


def read_input(found: Input, keep: Callable[[Batch], None], run: JobRunner, recipe: Recipe | None = None) -> Reading:
    """Hand the input's usable items to `keep`, batch by batch.

    With the `recipe` of a fit, new data is read into the same columns. An InputError may come after batches.
    """
    if recipe:
        found = found.with_options(
            **{name: value for name, value in recipe.options.items() if not getattr(found.options, name)}
        )
    if found.options.tag:
        return read_tagged(found, keep, recipe, run.scratch, partial(_read_table, run=run))
    return _read_table(found, keep, recipe, run=run, may_hold_tags=recipe is None)


def _read_table(
    found: Input,
    keep: Callable[[Batch], None],
    recipe: Recipe | None,
    *,
    run: JobRunner,
    may_hold_tags: bool = False,
) -> Reading:
    options, dataset = found.options, Dataset(found, run.scratch)
    sample = Sample(dataset)
    plan = make_plan(dataset, sample, options, recipe)
    if may_hold_tags and (tag := find_tag(plan, sample)):
        return read_input(found.with_options(tag=tag), keep, run)
    unsure_id = plan.id if may_hold_tags and has_unsure_id(plan) else None
    survey = _first_pass(dataset, sample, plan, recipe, run)
    if survey.total_lines:  # They may have swayed the columns' roles too.
        for file in dataset.files:
            file.total_line = survey.total_lines.get(file.path)
        survey.spool.clear()
        sample = Sample(dataset)
        survey = _first_pass(dataset, sample, make_plan(dataset, sample, options, recipe), recipe, run)
    _check_later_columns(dataset, survey)
    stop_if_files_overlap(survey)
    features = choose_features(survey, recipe)
    if recipe and len(features.names) != len(recipe.columns):
        raise InputError(f"the model needs {listed(recipe.columns)}, and {dataset.name} has {listed(features.names)}")

    curves = None
    batches: Iterable[Batch]
    if options.kind == "curves":
        batches = curves = CurveBatches(survey, features, Frame(*recipe.frame) if recipe and recipe.frame else None)
    else:
        batches = (point_batches if options.kind == "points" else sequence_batches)(survey, features)
    ledger = InputLedger(options, len(features.names))
    ends: list[pa.Table] = []  # The first and last items of each sequence.
    for batch in batches:
        ledger.record(batch.data, batch.items["item"].to_numpy(), batch.held is not None)
        keep(batch)
        if unsure_id and batch.starts is not None:
            ends.append(batch.items.take(np.r_[batch.starts, batch.starts - 1, -1] % len(batch.items)))
    if unsure_id and ends:
        refuse_concurrent(ends, unsure_id)
    rejects = survey.rejects.table()
    ledger.validate(rejects)

    frame, axis = (curves.cutter.frame, curves.axis()) if curves else (None, None)
    recipe = recipe or _write_recipe(options, dataset, sample, survey, features, frame)
    notes = column_notes(survey, features) + dataset.notes + survey.notes
    interval = survey.interval and survey.interval / (SECOND if plan.unit in ("date", "hour") else 1)
    return Reading(recipe.columns, survey.rows, rejects, notes, recipe, axis, interval)
