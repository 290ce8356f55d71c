"""The files of an input as they were found. `origins` has the inputs that are not local files."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from shoal.engine.codec import file_digest
from shoal.engine.threads import in_threads
from shoal.errors import InputChangedError, InputError
from shoal.readers.formats import source
from shoal.readers.formats.files import data_files, deciding_files, file_format, named_folder
from shoal.readers.formats.source import EmptyFile, Source
from shoal.schemas.reading import ReadOptions

_FORMAT_OPTIONS = {"table": "database", "query": "database", "sheet": "excel"}


def _open(path: Path, options: ReadOptions, scratch: Path, prefix: str) -> Source:
    # Each format's library is imported only for its own files.
    match file_format(path):
        case "parquet":
            from shoal.readers.formats.parquet import open_parquet

            return open_parquet(path)
        case "excel":
            from shoal.readers.formats.excel import open_excel

            return open_excel(path, options)
        case "database":
            from shoal.readers.formats.database import open_database
            from shoal.readers.formats.sqlite import is_sqlite_file, open_sqlite

            return (open_sqlite if is_sqlite_file(path) else open_database)(path, options, scratch)
        case "delta":
            from shoal.readers.formats.delta import open_delta

            return open_delta(path)
        case "npy" | "ts" as form:
            from shoal.readers.formats.arrays import open_npy, open_ts

            return open_npy(path, options, prefix) if form == "npy" else open_ts(path, prefix)
    from shoal.readers.formats.text import open_text

    return open_text(path, options)


def refuse_format_options(options: ReadOptions, form: str, name: str) -> None:
    for option, needed in _FORMAT_OPTIONS.items():
        if getattr(options, option) is not None and form != needed:
            raise InputError(
                f"--{option} is for {'a workbook' if needed == 'excel' else 'a database'}, and {name} is not one"
            )


class Input:
    def __init__(self, options: ReadOptions, paths: list[Path], top: Path = Path()) -> None:
        self.options, self.paths = options, paths
        self.top = top  # Below it, folders may name partitions.
        self.passed_over: set[Path] = set()  # Those that --new-only leaves out.

    def with_options(self, **changes: Any) -> Self:
        changed = copy(self)
        changed.options = self.options.model_copy(update=changes)
        return changed

    def only(self, path: Path) -> Self:
        """Small enough to send to a worker."""
        alone = copy(self)
        alone.paths, alone.passed_over = [path], set()
        vars(alone).pop("digests", None)
        return alone

    def is_large(self, path: Path) -> bool:
        """Whether it is worth looking for spans."""
        return False

    def open(self, path: Path, scratch: Path, prefix: str) -> Source:
        """`prefix` keeps apart the curves of several files that number their own."""
        raise NotImplementedError

    def digests_of(self, path: Path) -> list[str]:
        return [file_digest(file) for file in deciding_files(path)]

    @cached_property
    def digests(self) -> list[list[str]]:
        """Of each path's content."""
        return in_threads(self.digests_of, self.paths)

    @property
    def is_settled(self) -> bool:
        """Whether equal digests mean equal rows. A query or a view can read other files and the clock."""
        return all(file_format(path) != "database" for path in self.paths)

    def check_unchanged(self) -> None:
        """Since it was found. Otherwise the cache would hold the new content under the old content's key."""


def _stamp(path: Path) -> list[tuple[int, int]]:
    return [
        (status.st_size, status.st_mtime_ns) for status in map(Path.stat, filter(Path.exists, deciding_files(path)))
    ]


class Files(Input):
    def __init__(self, options: ReadOptions, path: Path | None = None) -> None:
        """`path` is where the files are, if not where the options say."""
        path = path or Path(options.input).expanduser()
        super().__init__(options, data_files(path, options), named_folder(path))
        refuse_format_options(options, file_format(self.paths[0]), self.paths[0].name)
        self._stamps = {path: _stamp(path) for path in self.paths}

    def only(self, path: Path) -> Self:
        alone = super().only(path)
        alone._stamps = {path: self._stamps[path]}
        return alone

    def is_large(self, path: Path) -> bool:
        return file_format(path) in ("text", "parquet") and path.stat().st_size > 2 * source.SPAN_BYTES

    def open(self, path: Path, scratch: Path, prefix: str) -> Source:
        if path.stat().st_size == 0:
            raise EmptyFile(path.name)
        return _open(path, self.options, scratch, prefix)

    def check_unchanged(self) -> None:
        # A database gives its rows from one transaction, and may well be in use.
        if self.is_settled and any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
            raise InputChangedError(self.options.input)
