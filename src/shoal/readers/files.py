"""Finds the files that an input names."""

import glob
import re
from pathlib import Path

from shoal.errors import InputError
from shoal.schemas.reading import ReadOptions

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".duckdb", ".ddb", ".db"], "duckdb"),
    ".npy": "npy",
    ".ts": "ts",
}


def plain_name(path: Path) -> Path:
    """The file's name once it is decompressed."""
    return Path(path.stem if path.suffix.lower() in COMPRESSIONS else path.name)


def file_format(path: Path) -> str:
    return FORMATS.get(plain_name(path).suffix.lower(), "text")


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def data_files(options: ReadOptions) -> list[Path]:
    """The file, the data files in the folder, or the glob's matches, in order."""
    if re.match(r"\w\w+://", options.input):
        raise InputError(f"{options.input} is an address, and only local files are read: download it first")
    path = Path(options.input).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.iterdir() if plain_name(file).suffix.lower() in FORMATS]
    elif path.exists():
        raise InputError(f"{options.input} is not a regular file: save the data to a file first")
    else:
        # A folder that exists is meant as written, even with brackets in its name.
        folder = next((parent for parent in path.parents if parent.is_dir()), Path())
        pattern = str(path.relative_to(folder))
        found = [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
    # Excel keeps a ~$ lock file beside an open workbook.
    files = [file for file in found if file.is_file() and not file.name.startswith((".", "~$"))]
    if files:
        return sorted(files, key=_natural_order)
    if path.is_dir():
        raise InputError(f"the folder {options.input} holds no data files")
    raise InputError(f"no file matches {options.input}" if "*" in options.input else f"no such file: {path}")


def input_files(options: ReadOptions) -> list[Path]:
    """Every file whose bytes decide what is read."""
    files = data_files(options)
    logs = [file.with_name(file.name + ".wal") for file in files if file_format(file) == "duckdb"]
    return files + [log for log in logs if log.is_file()]
