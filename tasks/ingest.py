"""The first step of every flow: the input as blocks, by group."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks
from shoal.engine.job_runner import JobRunner
from shoal.engine.records import record
from shoal.errors import InputChangedError, InputError
from shoal.readers.batches import Batch, Reading
from shoal.readers.formats.inputs import Input
from shoal.readers.origins import find_input
from shoal.readers.origins.memory import Table, TableInput
from shoal.readers.read import read_input
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe

ATTEMPTS = 3


class NothingNew(Exception):
    """Every file of the input has been labelled."""


@record
class Items:
    """Who a block's rows are. Kept apart from their values, which alone decide the method's steps."""

    table: pa.Table
    times: np.ndarray | None


@record
class BlockEntry:
    data: Any
    items: Any
    size: int
    group_key: str | None
    starts: np.ndarray | None


@dataclass(frozen=True)
class Group:
    """The items that one model covers: all of them, or those with one value of `--by`."""

    index: int
    key: str | None
    data: Blocks[Any]
    items: Blocks[Items]
    offsets: np.ndarray | None  # Where each sequence starts, and the last one ends.
    n_rejects: int


@dataclass(frozen=True)
class Ingested:
    options: ReadOptions
    groups: list[Group]
    reading: Reading
    digests: list[str]  # Of the files.
    passed_over: int  # Files


class Snapshot(dict[str, Any]):
    """An input as a step's argument. Its cache key is the options and each file's name and content."""

    def __init__(self, found: Input) -> None:
        self.found = found
        files = [[str(path.relative_to(found.top)), path in found.passed_over] for path in found.paths]
        super().__init__(options=found.options.model_dump(exclude_defaults=True), files=files, digests=found.digests)


def ingest(
    *, snapshot: Snapshot, recipe: Recipe | None, hold: Callable[[Any, int], Any], run: JobRunner
) -> tuple[Reading, list[BlockEntry]]:
    entries = []

    def keep(batch: Batch) -> None:
        data = hold(batch.held or batch.data, batch.data.values.nbytes)
        items = hold(Items(batch.items, batch.times), batch.items.nbytes)
        entries.append(BlockEntry(data, items, len(batch.items), batch.group_key, batch.starts))

    reading = read_input(snapshot.found, keep, run, recipe)
    snapshot.found.check_unchanged()
    return reading, entries


def _group(index: int, key: str | None, entries: list[BlockEntry], n_rejects: int, run: JobRunner) -> Group:
    sizes = [entry.size for entry in entries]
    firsts = np.cumsum([0, *sizes])
    starts = [first + entry.starts for first, entry in zip(firsts, entries, strict=False) if entry.starts is not None]
    offsets = np.concatenate([*starts, firsts[-1:]]).astype(np.int64) if starts else None
    data, items = [entry.data for entry in entries], [entry.items for entry in entries]
    return Group(index, key, run.blocks(data, sizes), run.blocks(items, sizes), offsets, n_rejects)


def ingest_input(
    options: ReadOptions,
    run: JobRunner,
    table: Table | None = None,
    recipe: Recipe | None = None,
    labelled: Set[str] = frozenset(),
) -> Ingested:
    """`table` takes the place of the options' input. Files whose digests are all `labelled` are passed over."""
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            found = find_input(options, run.scratch) if table is None else TableInput(options, table)
            digests = dict(zip(found.paths, found.digests, strict=True))
            found.passed_over = {path for path, own in digests.items() if labelled >= set(own)}
            if len(found.passed_over) == len(digests):
                raise NothingNew
            reading, entries = run.produce(ingest, reusable=found.is_settled, snapshot=Snapshot(found), recipe=recipe)
            break
        except InputChangedError:
            if not attempts_left:
                raise
        except PermissionError as error:
            raise InputError(f"no permission to use {error.filename}") from None
    by_key: dict[str | None, list[BlockEntry]] = {}
    for entry in entries:
        by_key.setdefault(entry.group_key, []).append(entry)
    rejected = {row["values"]: row["counts"] for row in reading.rejects["group_key"].value_counts().to_pylist()}
    for key in rejected:
        by_key.setdefault(key, [])
    groups = [_group(index, key, own, rejected.get(key, 0), run) for index, (key, own) in enumerate(by_key.items())]
    read = [digest for path, own in digests.items() if path not in found.passed_over for digest in own]
    return Ingested(options, groups, reading, read, len(found.passed_over))
