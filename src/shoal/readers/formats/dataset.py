"""All the files of an input as one table."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shoal.readers.formats.files import partition_values, plain_name
from shoal.readers.formats.inputs import Input
from shoal.readers.formats.positions import with_split_position
from shoal.readers.formats.source import Chunk, EmptyFile, Loader, Source, Wanted, blaming
from shoal.readers.names import Names, listed

FILE_COLUMN = "file"  # Holds each file's name, unless the data has a column of that name.


class Part(NamedTuple):
    """A chunk of one file that is yet to be loaded."""

    load: Loader
    place: str  # "meters.csv line"
    file: int  # Its place among the input's files.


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


class Dataset:
    """The first file with data names the columns. The others may spell and order them differently."""

    def __init__(self, found: Input, scratch: Path) -> None:
        self._input, self._scratch = found, scratch
        self._options = options = found.options
        self.paths = found.paths
        self._short_names = _short_names(self.paths)
        self._partitions = [partition_values(path, found.top) for path in self.paths]
        self._opened: dict[int, Source] = {}
        self._notes: dict[str, None] = {}
        self._empty: dict[int, None] = {}
        self.later_columns: dict[str, str] = {}  # Those that the first file lacks, and a file that has each.
        first = next(self.sources(), None)
        if first is None:
            raise EmptyFile(self.paths[0].name if len(self.paths) == 1 else options.input)
        self.first = first[1]
        self.name = self.first.name if len(self.paths) == 1 else options.input
        own = Names(self.first.columns, self.name)
        self.partition_columns = [name for name in self._partitions[first[0]] if own.get(name) is None]
        self.columns = self.first.columns + self.partition_columns
        self.has_file_column = Names(self.columns, self.name).get(FILE_COLUMN) is None
        self.total_lines: dict[int, int] = {}  # By file: a last line that is left out, since it sums up the rest.

    @property
    def notes(self) -> list[str]:
        notes = list(self._notes) + [
            f"Skipped the last row of {self.paths[index].name}, which sums up the others." for index in self.total_lines
        ]
        if len(notes) > 6:
            notes[4:] = [f"There are {len(notes) - 4:,} more notes like these on single files."]
        empty = [self.paths[index].name for index in self._empty]
        return notes + ([f"Skipped files with no rows: {listed(empty)}."] if empty else [])

    def has_one_partition(self, name: str) -> bool:
        return len({values.get(name) for values in self._partitions}) == 1

    def sources(self) -> Iterator[tuple[int, Source]]:
        for index, path in enumerate(self.paths):
            if path in self._input.passed_over:
                continue
            prefix = f"{self._short_names[index]}:" if len(self.paths) > 1 else ""
            try:
                with blaming(path.name):
                    source = self._opened.get(index) or self._input.open(path, self._scratch, prefix)
                    if index not in self._opened and self._options.position:
                        source = with_split_position(source, self._options.position)
            except EmptyFile:
                self._empty[index] = None
                continue
            if len(self._opened) < 2:  # These are read twice, first for a sample.
                self._opened[index] = source
            yield index, source

    def parts_of(self, index: int, source: Source, wanted: Wanted, lenient: bool = False) -> Iterator[Part]:
        """`lenient` lets the file lack some of the columns."""
        names, constants = Names(source.columns, source.name), self._constants(index, source)
        stored = [name for name in wanted.columns if name not in constants]
        if lenient or not source.has_header:  # Without a header, a shorter row is a shorter curve.
            stored = [name for name in stored if names.get(name)]
        spelt = [names.find(name, f", which {self.first.name} has") for name in stored]
        numbers = frozenset(own for own, name in zip(spelt, stored, strict=True) if name in wanted.numbers)
        folders = "".join(self._short_names[index].rpartition("/")[:2])

        def load(loader: Loader) -> Chunk:
            with blaming(source.name):
                table, lines, may_be_mean = loader()
            table = table.rename_columns(stored or [""]) if stored != asked else table
            for name in set(wanted.columns).difference(stored):
                column = _constant(constants[name], len(lines)) if name in constants else pa.nulls(len(lines))
                table = table.append_column(name, column)
            if len(lines) and lines[-1] == self.total_lines.get(index):
                return Chunk(table[:-1], lines[:-1])
            return Chunk(table, lines, may_be_mean)

        asked = spelt or source.columns[:1]  # Some column must tell how many rows there are.
        with blaming(source.name):
            for loader in source.loaders(Wanted(asked, numbers, wanted.decimal)):
                yield Part(partial(load, loader), f"{folders}{source.name} {source.unit}", index)
        self._notes.update(dict.fromkeys(source.notes))

    def _constants(self, index: int, source: Source) -> dict[str, str | None]:
        """The columns that come from a file's path."""
        names = Names(source.columns, source.name)
        constants = {name: value for name, value in self._partitions[index].items() if names.get(name) is None}
        return constants | ({FILE_COLUMN: self._short_names[index]} if self.has_file_column else {})

    def parts(self, wanted: Wanted) -> Iterator[Part]:
        known = Names(self.columns, self.first.name)
        for index, source in self.sources():
            extra = (name for name in source.columns if known.get(name) is None)
            self.later_columns.update(dict.fromkeys(extra, source.name))
            yield from self.parts_of(index, source, wanted)
