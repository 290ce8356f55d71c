"""All the files of an input as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shoal.readers.formats.files import partition_values, plain_name
from shoal.readers.formats.inputs import Input
from shoal.readers.formats.positions import with_split_position
from shoal.readers.formats.source import Chunk, EmptyFile, Loader, Source, Span, Wanted, blaming
from shoal.readers.names import Names, listed

FILE_COLUMN = "file"  # Holds each file's name, unless the data has a column of that name.


class Part(NamedTuple):
    """A chunk of one file that is yet to be loaded."""

    load: Loader
    place: str  # "meters.csv line"


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's stem, with as many of its folders as tell the files apart."""
    parts = [(*path.parent.parts, plain_name(path).stem) for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(part[-depth:]) for part in parts]
        if len(set(names)) == len(names):
            return names
    return list(map(str, paths))


def _constant(text: str | None, count: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), pa.array([text], pa.string()))


@dataclass
class File:
    """One of the table's files, or a span of one, with all that a worker needs to read it."""

    found: Input
    path: Path
    short_name: str
    prefix: str
    from_path: dict[str, str | None]  # The columns that its path gives it, unless it has its own.
    first_name: str = ""  # Of the file that names the columns.
    total_line: int | None = None  # A last line that is left out, since it sums up the rest.
    span: Span | None = None
    opened: Source | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"opened": None}

    def open(self, scratch: Path) -> Source | None:
        """None if it has no rows."""
        if self.opened:
            return self.opened
        try:
            with blaming(self.path.name):
                source = self.found.open(self.path, scratch, self.prefix)
        except EmptyFile:
            return None
        return with_split_position(source, position) if (position := self.found.options.position) else source

    def parts(self, source: Source, wanted: Wanted, lenient: bool = False) -> Iterator[Part]:
        """`lenient` lets the file lack some of the columns."""
        names = Names(source.columns, source.name)
        constants = {name: value for name, value in self.from_path.items() if names.get(name) is None}
        stored = [name for name in wanted.columns if name not in constants]
        if lenient or not source.has_header:  # Without a header, a shorter row is a shorter curve.
            stored = [name for name in stored if names.get(name)]
        spelt = {name: names.find(name, f", which {self.first_name} has") for name in stored}
        numbers, dates = (
            frozenset(spelt[name] for name in own & spelt.keys()) for own in (wanted.numbers, wanted.dates)
        )
        asked = list(spelt.values()) or source.columns[:1]  # Some column must tell how many rows there are.
        folders = "".join(self.short_name.rpartition("/")[:2])

        def load(loader: Loader) -> Chunk:
            with blaming(source.name):
                table, lines, may_be_mean = loader()
            table = table.rename_columns(stored or [""]) if stored != asked else table
            for name in set(wanted.columns).difference(stored):
                column = _constant(constants[name], len(lines)) if name in constants else pa.nulls(len(lines))
                table = table.append_column(name, column)
            if len(lines) and lines[-1] == self.total_line:
                return Chunk(table[:-1], lines[:-1])
            return Chunk(table, lines, may_be_mean)

        with blaming(source.name):
            for loader in source.loaders(Wanted(asked, numbers, wanted.decimal, dates, self.span)):
                yield Part(partial(load, loader), f"{folders}{source.name} {source.unit}")


class Dataset:
    """The first file with data names the columns. The others may spell and order them differently."""

    def __init__(self, found: Input, scratch: Path) -> None:
        self.found, self.paths, self._scratch = found, found.paths, scratch
        self._partitions = [partition_values(path, found.top) for path in self.paths]
        self.files = [
            File(found.only(path), path, name, f"{name}:" if len(self.paths) > 1 else "", dict(partitions))
            for path, name, partitions in zip(self.paths, _short_names(self.paths), self._partitions, strict=True)
            if path not in found.passed_over
        ]
        self._kept_open = 0
        self._notes: dict[str, None] = {}
        self._empty: dict[Path, None] = {}
        self.later_columns: dict[str, str] = {}  # Those that the first file lacks, and a file that has each.
        if (first := next(self.sources(), None)) is None:
            raise EmptyFile(self.paths[0].name if len(self.paths) == 1 else found.options.input)
        self.first = first[1]
        self.name = self.first.name if len(self.paths) == 1 else found.options.input
        own = Names(self.first.columns, self.name)
        self.partition_columns = [name for name in first[0].from_path if own.get(name) is None]
        self.columns = self.first.columns + self.partition_columns
        self._known = Names(self.columns, self.first.name)
        self.has_file_column = self._known.get(FILE_COLUMN) is None
        for file in self.files:
            file.first_name = self.first.name
            file.from_path |= {FILE_COLUMN: file.short_name} if self.has_file_column else {}

    @property
    def notes(self) -> list[str]:
        totalled = (file.path.name for file in self.files if file.total_line is not None)
        notes = [*self._notes, *(f"Skipped the last row of {name}, which sums up the others." for name in totalled)]
        if len(notes) > 6:
            notes[4:] = [f"There are {len(notes) - 4:,} more notes like these on single files."]
        empty = [path.name for path in self._empty]
        return notes + ([f"Skipped files with no rows: {listed(empty)}."] if empty else [])

    def has_one_partition(self, name: str) -> bool:
        return len({values.get(name) for values in self._partitions}) == 1

    def sources(self) -> Iterator[tuple[File, Source]]:
        for file in self.files:
            if source := file.open(self._scratch):
                if self._kept_open < 2 and not file.opened:  # These are read twice, first for a sample.
                    file.opened, self._kept_open = source, self._kept_open + 1
                yield file, source

    def parts(self, wanted: Wanted) -> Iterator[Part]:
        return (part for file, source in self.sources() for part in file.parts(source, wanted))

    def in_spans(self) -> Iterator[File]:
        """The files, with each large one cut up."""
        for file in self.files:
            source = file.open(self._scratch) if self.found.is_large(file.path) else None
            with blaming(file.path.name):
                spans = source.spans() if source else []
            yield from [replace(file, span=span, opened=None) for span in spans] or [file]

    def take_note(self, path: Path, name: str, columns: list[str], notes: list[str]) -> None:
        """Of what reading a file showed. One without columns was empty."""
        self._empty |= {} if columns else {path: None}
        self.later_columns |= {column: name for column in columns if self._known.get(column) is None}
        self._notes |= dict.fromkeys(notes)
