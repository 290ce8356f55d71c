"""What every flow does around its own steps: each group in turn, then validate and persist."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from shoal.engine.blocks import Blocks
from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.engine.values import join_blocks
from shoal.errors import InputError, describe_failure
from shoal.readers.batches import Reading
from shoal.schemas.arrow import from_columns
from shoal.schemas.job import Job
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe
from shoal.tasks.describe import GroupResult
from shoal.tasks.examples import item_columns
from shoal.tasks.ingest import Dataset, Group, read_dataset
from shoal.tasks.persist import Command, persist
from shoal.tasks.summary import Summary, summarise
from shoal.tasks.validate import validate

GroupSteps = Callable[[Group, Reading, Runner], GroupResult]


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


def _rejects_table(dataset: Dataset) -> pa.Table:
    rejects = dataset.reading.rejects
    keys = pa.array([group.key for group in dataset.groups], pa.string())
    run_ids = pc.index_in(rejects["group_key"], keys).cast(pa.int64())
    return from_columns("rejects", 0, item_columns(rejects)).set_column(0, "run_id", run_ids)


def _each_group(steps: GroupSteps, dataset: Dataset, by: str | None, run: JobRunner) -> list[GroupResult]:
    def work(group: Group, runner: Runner) -> GroupResult:
        if group.data.n_rows == 0:
            raise InputError(f"these items have no {by}" if by and group.key is None else "every item was rejected")
        return steps(group, dataset.reading, runner)

    if by is None:
        return [work(dataset.groups[0], run)]
    outcomes = list(zip(dataset.groups, run.each_group(work, dataset.groups), strict=True))
    results = [_failed(group, outcome) if isinstance(outcome, InputError) else outcome for group, outcome in outcomes]
    if all(result.error for result in results):
        raise InputError(f"every group of {by} failed; for {results[0].group.key!r}: {results[0].error}")
    return results


def run_chain(
    job: Job, options: ReadOptions, steps: GroupSteps, run: JobRunner, recipe: Recipe | None = None
) -> Summary:
    dataset = read_dataset(options, run, recipe)
    results = _each_group(steps, dataset, options.by, run)
    rejects = _rejects_table(dataset)
    parts: dict[str, list[Blocks[pa.Table]]] = {"rejects": [Blocks([rejects], [len(rejects)])]}
    for result in results:
        for name, blocks in result.tables.items():
            parts.setdefault(name, []).append(blocks)
    tables = {name: join_blocks(run.store, blocks) for name, blocks in parts.items()}
    run(validate, **tables)
    command = Command(job, options, dataset, results, tables)
    return summarise(command, run.act(persist, command, run))
