"""The chain of `shoal points`."""

from dataclasses import replace

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.flows.groups import for_each_group
from shoal.kinds.job_model import build_method
from shoal.kinds.points import PointKind
from shoal.methods.choice import choose_point_method
from shoal.methods.points import PointMethod
from shoal.notes import Note
from shoal.numerics.prepare.scaling import learn_scaling
from shoal.schemas.job import FitJob
from shoal.summary.text import Summary, summarise
from shoal.tasks.describe import GroupResult, describe_fit
from shoal.tasks.ingest import Group, ingest_input
from shoal.tasks.persist import persist
from shoal.tasks.validate import validate


def points_chain(job: FitJob, run: JobRunner) -> Summary:
    ingested = ingest_input(job.read_options(), run)

    def fit(group: Group, run: Runner) -> GroupResult:
        # Prepare: scale the columns.
        scaling = learn_scaling(group.data, run, standard=job.scale == "standard", geographic=job.lat is not None)
        kind = PointKind(scaling)
        points = kind.scaled(group.data, run)
        # Build the matrix, solve, assign: see stages.py for each method's steps.
        name, notes = _method_name(job, kind, points)
        found = _build(job, name).fit_blocks(points, run)
        found = replace(found, notes=notes + found.notes)
        return describe_fit(job, name, kind, group, group.data, found, ingested.reading, run)

    command = for_each_group(fit, job, ingested, run)
    run(validate, **command.tables)
    receipt = run.act(persist, command, run)
    return summarise(command, receipt)


def _method_name(job: FitJob, kind: PointKind, points: Blocks[Rows]) -> tuple[str, list[Note]]:
    if job.method is not None:
        return job.method, []
    columns, count_given = points[0].values.shape[1], "n_clusters" in job.params()
    name, reason = choose_point_method(points.n_rows, columns, count_given=count_given, geographic=kind.geographic)
    return name, [Note("method", f"Chose --method {name}. {reason}")]


def _build(job: FitJob, name: str) -> PointMethod[object]:
    try:
        return build_method("points", name, job.params())
    except InputError as error:  # A named method's parameters were checked before the run.
        raise InputError(f"{error}. Shoal chose {name} for this input: name another with --method") from None
