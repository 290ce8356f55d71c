"""The first step of every flow: the input as blocks, by group."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shoal.duckdb_file import is_duckdb_file
from shoal.engine.blocks import Blocks
from shoal.engine.codec import file_digest
from shoal.engine.job_runner import JobRunner
from shoal.engine.records import record
from shoal.engine.threads import in_threads
from shoal.errors import InputError
from shoal.readers.batches import Batch, Reading
from shoal.readers.formats.files import data_files, deciding_files, input_files
from shoal.readers.read import read_input
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe

ATTEMPTS = 3


class InputChangedError(InputError):
    """Someone wrote to the input while it was being read."""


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


def _stamps(files: list[Path]) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]


class Snapshot(dict[str, str]):
    """The input's digests by path. Its cache key is its content; `stamps` only notice a writer."""

    def __init__(self, files: list[Path]) -> None:
        self.files, self.stamps = files, _stamps(files)
        super().__init__(zip(map(str, files), in_threads(file_digest, files), strict=True))


def without_labelled(options: ReadOptions, labelled: set[str]) -> ReadOptions | None:
    """The options that pass over the files with these digests. None if that is all of them."""
    paths = data_files(options)
    known = in_threads(lambda path: labelled.issuperset(map(file_digest, deciding_files(path))), paths)
    return None if all(known) else options.model_copy(update={"passed_over": list(map(str, compress(paths, known)))})


def ingest(
    *,
    options: dict[str, Any],
    recipe: Recipe | None,
    snapshot: Snapshot,
    hold: Callable[[Any, int], Any],
    scratch: Path,
) -> tuple[Reading, list[BlockEntry]]:
    entries = []

    def keep(batch: Batch) -> None:
        data = hold(batch.data, batch.data.values.nbytes)
        items = hold(Items(batch.items, batch.times), batch.items.nbytes)
        entries.append(BlockEntry(data, items, len(batch.items), batch.group_key, batch.starts))

    read_options = ReadOptions(**options)
    reading = read_input(read_options, keep, scratch=scratch, recipe=recipe)
    # Otherwise the cache would hold the new content under the old content's key.
    if input_files(read_options) != snapshot.files or _stamps(snapshot.files) != snapshot.stamps:
        raise InputChangedError(f"{read_options.input} keeps changing while it is read: wait for its writer")
    return reading, entries


def _group(index: int, key: str | None, entries: list[BlockEntry], n_rejects: int, run: JobRunner) -> Group:
    sizes = [entry.size for entry in entries]
    firsts = np.cumsum([0, *sizes])
    starts = [first + entry.starts for first, entry in zip(firsts, entries, strict=False) if entry.starts is not None]
    offsets = np.concatenate([*starts, firsts[-1:]]).astype(np.int64) if starts else None
    data, items = [entry.data for entry in entries], [entry.items for entry in entries]
    return Group(index, key, run.blocks(data, sizes), run.blocks(items, sizes), offsets, n_rejects)


def ingest_input(options: ReadOptions, run: JobRunner, recipe: Recipe | None = None) -> Ingested:
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            snapshot = Snapshot(input_files(options))
            # A query or a view can read other files and the clock, so its database's bytes settle nothing.
            reusable = not any(map(is_duckdb_file, snapshot.files))
            given = {"options": options.model_dump(exclude_defaults=True), "recipe": recipe, "snapshot": snapshot}
            reading, entries = run.produce(ingest, reusable=reusable, **given)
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
    return Ingested(options, groups, reading, list(snapshot.values()))
