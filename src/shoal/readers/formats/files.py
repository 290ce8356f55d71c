"""Finds the files that an input names."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from shoal.errors import InputError
from shoal.home import home_path
from shoal.schemas.job import DEFAULT_DB
from shoal.schemas.reading import ReadOptions
from shoal.schemas.views import EXPORTS

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3", ".db3"], "database"),
    ".npy": "npy",
    ".ts": "ts",
}
DELTA_LOG = "_delta_log"
# What Shoal writes beside a database, and into an export folder.
_OWN_NAME = re.compile(rf"{re.escape(DEFAULT_DB)}.*|.+\.(waiting|partial|damaged)-[0-9a-f]{{8}}.*")
_EXPORTED = {f"{name}.parquet" for name in EXPORTS}
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


def plain_name(path: Path) -> Path:
    """The file's name once it is decompressed."""
    return Path(path.stem if path.suffix.lower() in COMPRESSIONS else path.name)


def file_format(path: Path) -> str:
    if path.is_dir():
        return "delta"
    return FORMATS.get(plain_name(path).suffix.lower(), "text")


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def _is_set_aside(name: str, *, is_folder: bool) -> bool:
    """Hidden files, Excel's locks, and the markers and unfinished output that Spark and Hadoop leave."""
    has_extension = plain_name(Path(name)).suffix.lower() in FORMATS
    return name.startswith((".", "~$")) or (name.startswith("_") and (is_folder or not has_extension))


def _walk(top: Path) -> Iterator[Path]:
    """The data files and Delta tables in a folder and its subfolders."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read the folder {error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(top, onerror=refuse):
        if DELTA_LOG in folders:
            folders.clear()
            yield Path(folder)
        else:
            folders[:] = [name for name in folders if not _is_set_aside(name, is_folder=True)]
            yield from (Path(folder, name) for name in names if plain_name(Path(name)).suffix.lower() in FORMATS)


def named_folder(path: Path) -> Path:
    """The deepest folder of the input that exists. It is meant as written, even with brackets in its name."""
    return next((folder for folder in (path, *path.parents) if folder.is_dir()), Path())


def _matches(top: Path, path: Path) -> list[Path]:
    if path == top:
        return list(_walk(top))
    names = glob.glob(str(path.relative_to(top)), root_dir=top, recursive=True)  # noqa: PTH207
    return [top / name for name in names if (top / name).is_file() or (top / name / DELTA_LOG).is_dir()]


def _users_data(top: Path, found: list[Path], options: ReadOptions) -> list[Path]:
    """Without what is set aside, and without Shoal's own files unless there are no others."""
    home = home_path()
    is_mirror = top.is_relative_to(home / "scratch")

    def is_set_aside(file: Path) -> bool:
        *folders, name = file.relative_to(top).parts or [""]
        return _is_set_aside(name, is_folder=False) or any(_is_set_aside(part, is_folder=True) for part in folders)

    def is_own(file: Path) -> bool:
        # A results database may have any name. Beside files of other formats, it is what a DuckDB file will be.
        is_database = ".duckdb." in file.name or file_format(file) == "database"
        named_so = any(map(_OWN_NAME.fullmatch, file.relative_to(top).parts))
        named_so |= file.name in _EXPORTED and (file.stem != "labels" or file.with_stem("latest_runs").exists())
        in_home = file.is_relative_to(home) and not is_mirror
        return named_so or in_home or (is_database and not (options.table or options.query))

    files = [file for file in found if file.exists() and not is_set_aside(file)]
    named_otherwise = [file for file in files if not file.name.startswith(DEFAULT_DB)]
    return [file for file in files if not is_own(file)] or named_otherwise


def _refuse_loose_table_files(files: list[Path]) -> None:
    """A table with a log keeps the files of its earlier versions too."""

    @cache
    def check(folder: Path) -> None:
        if (folder / DELTA_LOG).is_dir():
            raise InputError(f"{folder} is a Delta table, whose files hold deleted rows too: name that folder")
        if os.path.isdir(folder / ".hoodie") or any(folder.glob("metadata/*.metadata.json")):  # noqa: PTH112
            raise InputError(f"{folder} is an Iceberg or Hudi table, which Shoal cannot read: export it as Parquet")
        if folder != folder.parent:
            check(folder.parent)

    for file in files:
        if file_format(file) == "parquet":
            check(file.absolute().parent)


def data_files(path: Path, options: ReadOptions) -> list[Path]:
    """The file, the data files in and below the folder, or the glob's matches, in order."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{options.input} is not a regular file: give - to read standard input")
    top = named_folder(path)
    files = [path] if path.is_file() else _users_data(top, _matches(top, path), options)
    _refuse_loose_table_files(files)
    if files:
        return sorted(files, key=_natural_order)
    if path.is_dir():
        raise InputError(f"the folder {options.input} holds no data files")
    raise InputError(f"no file matches {options.input}" if "*" in options.input else f"no such file: {options.input}")


def deciding_files(path: Path) -> list[Path]:
    """Those whose bytes decide what is read from one of the data files."""
    if (form := file_format(path)) == "delta":  # Its data files never change.
        return sorted(file for file in (path / DELTA_LOG).iterdir() if file.is_file())
    logs = [path.with_name(path.name + end) for end in (".wal", "-wal")] if form == "database" else []
    return [path, *(log for log in logs if log.is_file() and log.stat().st_size)]


def partition_values(path: Path, top: Path) -> dict[str, str | None]:
    """The columns that a file has from `key=value` folders: those below `top`, and those that `top` ends in."""
    is_partition = re.compile(r"[^=]+=.*").fullmatch
    outer = list(takewhile(is_partition, reversed(top.absolute().parts)))[::-1]
    pairs = [name.split("=", 1) for name in filter(is_partition, [*outer, *path.relative_to(top).parts[:-1]])]
    return {unquote(key): None if value == _NO_PARTITION_VALUE else unquote(value) for key, value in pairs}
