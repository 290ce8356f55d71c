"""SQLite as a source. The rows are copied out at once, because an open reader blocks writers."""

import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from shoal.duckdb_file import quoted
from shoal.errors import InputError
from shoal.readers.formats.source import Source, blaming, chunk_rows
from shoal.readers.formats.tables import choose_table, open_copy, write_copy
from shoal.readers.names import distinct_names
from shoal.schemas.reading import ReadOptions

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_TABLES = r"SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"


def is_sqlite_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _column(cells: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Text among numbers, which is then read as a CSV file's is.
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _batches(cursor: sqlite3.Cursor, names: list[str]) -> Iterator[pa.RecordBatch]:
    while rows := cursor.fetchmany(chunk_rows(len(names))):
        yield pa.record_batch([_column(cells) for cells in zip(*rows, strict=True)], names)


def open_sqlite(path: Path, options: ReadOptions, scratch: Path) -> Source:
    copy, address = Path(tempfile.mkdtemp(dir=scratch)) / "rows", f"{path.absolute().as_uri()}?mode=ro"
    with blaming(path.name, sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        select, name = options.query, f"the query on {path.name}"
        if select is None:
            table = choose_table(sorted(name for (name,) in connection.execute(_TABLES)), options.table, path.name)
            select, name = f"SELECT * FROM {quoted(table)}", f"{table} in {path.name}"
        else:  # Read-only would still let it attach or create another file.
            connection.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
        with blaming(name, sqlite3.Error):
            if (cursor := connection.execute(select)).description is None:
                raise InputError("--query must be one SELECT")
            names = distinct_names(column[0] for column in cursor.description)
            write_copy(_batches(cursor, names), names, copy)
    return open_copy(copy, name)
