"""Runs the middle of a chain once for each value of `--by`. Without it, all items are one group."""

from collections.abc import Callable
from contextlib import nullcontext

import pyarrow as pa
import pyarrow.compute as pc

from shoal.engine.blocks import Blocks
from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.engine.threads import in_this_thread
from shoal.engine.values import join_blocks
from shoal.errors import InputError, describe_failure
from shoal.schemas.arrow import from_columns
from shoal.schemas.job import Job
from shoal.tasks.describe import GroupResult
from shoal.tasks.examples import item_columns
from shoal.tasks.ingest import Group, Ingested
from shoal.tasks.persist import Command

SMALL_GROUP = 3000  # Items, on average.
GroupSteps = Callable[[Group, Runner], GroupResult]


def _failed(group: Group, error: InputError) -> GroupResult:
    """The group's items go to `rejects`, so that none vanishes."""
    reason = describe_failure(error)
    tables = [
        from_columns(
            "rejects", group.index, item_columns(items.table) | {"reason": pa.repeat(reason, len(items.table))}
        )
        for items in group.items
    ]
    return GroupResult(group, {"rejects": Blocks(tables, group.items.sizes)}, error=reason)


def _rejects_table(ingested: Ingested) -> pa.Table:
    rejects = ingested.reading.rejects
    keys = pa.array([group.key for group in ingested.groups], pa.string())
    run_ids = pc.index_in(rejects["group_key"], keys).cast(pa.int64())
    return from_columns("rejects", 0, item_columns(rejects)).set_column(0, "run_id", run_ids)


def _run_groups(steps: GroupSteps, ingested: Ingested, run: JobRunner) -> list[GroupResult]:
    by = ingested.options.by

    def work(group: Group, runner: Runner) -> GroupResult:
        if group.data.n_rows == 0:
            raise InputError(f"these items have no {by}" if by and group.key is None else "every item was rejected")
        return steps(group, runner)

    if by is None:
        return [work(ingested.groups[0], run)]
    are_small = sum(group.data.n_rows for group in ingested.groups) < SMALL_GROUP * len(ingested.groups)
    with in_this_thread() if are_small else nullcontext():
        outcomes = list(zip(ingested.groups, run.each_group(work, ingested.groups), strict=True))
    results = [_failed(group, outcome) if isinstance(outcome, InputError) else outcome for group, outcome in outcomes]
    if all(result.error for result in results):
        raise InputError(f"every group of {by} failed; for {results[0].group.key!r}: {results[0].error}")
    return results


def for_each_group(steps: GroupSteps, job: Job, ingested: Ingested, run: JobRunner) -> Command:
    """Take every group through `steps`, and join their tables."""
    results = _run_groups(steps, ingested, run)
    rejects = _rejects_table(ingested)
    parts: dict[str, list[Blocks[pa.Table]]] = {"rejects": [Blocks([rejects], [len(rejects)])]}
    for result in results:
        for name, blocks in result.tables.items():
            parts.setdefault(name, []).append(blocks)
    tables = {name: join_blocks(run.store, blocks) for name, blocks in parts.items()}
    return Command(job, ingested, results, tables)
