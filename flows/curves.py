"""The chain of `shoal curves`."""

from dataclasses import replace

from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.flows.groups import for_each_group
from shoal.kinds.curves import CurveKind
from shoal.kinds.job_model import build_method
from shoal.methods.registry import DEFAULT_METHODS
from shoal.readers.origins.memory import Table
from shoal.schemas.job import FitJob
from shoal.tasks.describe import GroupResult, describe_fit
from shoal.tasks.ingest import Group, ingest_input
from shoal.tasks.persist import Outcome, persist
from shoal.tasks.resume import RESUMED, read_live_models, resume
from shoal.tasks.validate import validate


def curves_chain(job: FitJob, run: JobRunner, table: Table | None = None) -> Outcome:
    name = job.method or DEFAULT_METHODS["curves"]
    ingested = ingest_input(job.read_options(), run, table)
    method, reading = build_method("curves", name, job.params()), ingested.reading
    if reading.axis and reading.axis.unit == "hour":
        method = method.by_the_clock()
    live, notes = read_live_models(job, [group.key for group in ingested.groups]) if method.resumes else ({}, [])

    def fit(group: Group, run: Runner) -> GroupResult:
        # Prepare: resample every curve to one length. The method normalises them.
        kind = CurveKind(method.length or (reading.axis and reading.axis.length) or method.choose_length(group.data))
        curves = kind.to_rows(group.data, run)
        start, earlier = None, None
        if method.resumes:
            start, earlier = resume(live.get(group.key), job, name, curves, reading.columns, run)
        # Build the matrix, solve, assign: see stages.py for each method's steps.
        found = method.fit_blocks(curves, run, earlier)
        found = replace(found, notes=(notes if earlier is None else [RESUMED]) + found.notes)
        return describe_fit(job, name, kind, group, curves, found, reading, run, start=start)

    command = for_each_group(fit, job, ingested, run)
    run(validate, **command.tables)
    return Outcome(command, run.act(persist, command, run))
