"""The chain of `shoal segment`."""

from dataclasses import replace

from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.flows.groups import for_each_group
from shoal.kinds.job_model import build_method
from shoal.kinds.sequences import SequenceKind, as_sequences
from shoal.methods.registry import DEFAULT_METHODS
from shoal.readers.origins.memory import Table
from shoal.schemas.job import FitJob
from shoal.tasks.describe import GroupResult, describe_fit
from shoal.tasks.ingest import Group, ingest_input
from shoal.tasks.persist import Outcome, persist
from shoal.tasks.segments import sequence_probe
from shoal.tasks.validate import validate


def segment_chain(job: FitJob, run: JobRunner, table: Table | None = None) -> Outcome:
    name = job.method or DEFAULT_METHODS["segment"]
    method = build_method("segment", name, job.params())
    ingested = ingest_input(job.read_options(), run, table)

    def fit(group: Group, run: Runner) -> GroupResult:
        # Prepare: mark where each sequence starts. The method scales and cleans the readings.
        sequences = as_sequences(group.data, group.offsets)
        # Build the matrix, solve, assign: see stages.py for the method's steps.
        found = method.fit_blocks(sequences, run)
        result = describe_fit(job, name, SequenceKind(), group, group.data, found, ingested.reading, run)
        # The previous model can label whole sequences only, not a sample of their rows.
        return replace(result, probe=sequence_probe(sequences, found.assignments, run))

    command = for_each_group(fit, job, ingested, run)
    run(validate, **command.tables)
    return Outcome(command, run.act(persist, command, run))
