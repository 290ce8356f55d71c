"""The chain of `shoal points`."""

from dataclasses import replace

from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.flows.groups import for_each_group
from shoal.kinds.job_model import build_method
from shoal.kinds.point_methods import fit_best_method
from shoal.kinds.points import learn_point_kind
from shoal.readers.origins.memory import Table
from shoal.schemas.job import FitJob
from shoal.tasks.describe import GroupResult, describe_fit
from shoal.tasks.ingest import Group, ingest_input
from shoal.tasks.persist import Outcome, persist
from shoal.tasks.validate import validate


def points_chain(job: FitJob, run: JobRunner, table: Table | None = None) -> Outcome:
    ingested = ingest_input(job.read_options(), run, table)

    def fit(group: Group, run: Runner) -> GroupResult:
        # Prepare: scale the columns, and fill blank cells.
        recipe, geographic = ingested.reading.recipe, job.lat is not None
        kind, notes = learn_point_kind(group.data, recipe, run, mode=job.scale, geographic=geographic)
        points = kind.scaled(group.data, run)
        # Build the matrix, solve, assign: see stages.py for each method's steps.
        params = job.params(on_map=geographic and len(recipe.values) == 2)
        if job.method:
            name = job.method
            found = build_method("points", name, params).fit_blocks(points, run)
        else:
            name, params, found = fit_best_method(points, params, run, geographic=geographic)
        found = replace(found, notes=notes + found.notes)
        return describe_fit(job, name, kind, group, group.data, found, ingested.reading, run, params)

    command = for_each_group(fit, job, ingested, run)
    run(validate, **command.tables)
    return Outcome(command, run.act(persist, command, run))
