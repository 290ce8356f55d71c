"""Prints a query's result as a table, or writes it to a file."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from rich.cells import cell_len

from shoal.cli.geojson import write_geojson
from shoal.duckdb_file import plain_path
from shoal.errors import InputError
from shoal.folders import replacing
from shoal.store.access import reading
from shoal.text import printable

TERMINAL_ROWS = 200
PAGE_ROWS = 10_000
# A spreadsheet runs a cell that starts like a formula. An apostrophe keeps it text; a plain number needs none.
AS_TEXT = r"""CASE WHEN regexp_matches({0}, '^\s*[=+\-@]|^[\t\r]') AND NOT regexp_full_match({0}, '[+-]\d+(\.\d+)?')
    THEN '''' || {0} ELSE {0} END"""


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1 else f"{value:.8g}" if abs(value) < 1e8 else f"{value:.0f}"
    return "NULL" if value is None else printable(str(value))


def print_table(names: Sequence[str], rows: Sequence[Sequence[Any]], *, heading: bool = True) -> None:
    """Numbers are set to the right. No cell is cut or wrapped, so the output can be searched and pasted."""
    cells = [[printable(name) for name in names], *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[index], int | float) for row in rows) for index in range(len(names))]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells if heading else cells[2:]:
        padding = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [pad + cell if right else cell + pad for cell, pad, right in zip(row, padding, numeric, strict=True)]
        print("  ".join(padded).rstrip())


def _print_result(result: duckdb.DuckDBPyConnection) -> None:
    limit = TERMINAL_ROWS if sys.stdout.isatty() else PAGE_ROWS
    names = [column[0] for column in result.description]
    print_table(names, result.fetchmany(limit))
    while rows := result.fetchmany(limit):
        if sys.stdout.isatty():
            logging.getLogger("shoal").info("Only the first %d rows are shown: -o FILE writes them all.", limit)
            return
        print_table(names, rows, heading=False)


@contextmanager
def writing_file(path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"-o writes {' or '.join(suffixes)} files, not {path.name}")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist")
    with replacing(path) as partial:
        yield partial


def _for_spreadsheets(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns = []
    for place, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1):
        value = AS_TEXT.format(f"#{place}::VARCHAR") if kind.id in ("varchar", "enum") else f"#{place}"
        heading = "'" * name.lstrip().startswith(("=", "+", "-", "@")) + name
        columns.append(f'{value} AS "{heading.replace(chr(34), 2 * chr(34))}"')
    return result.project(", ".join(columns))


def show_query(db: Path, query: str, output: Path | None) -> None:
    with reading(db) as connection:
        try:
            if not connection.extract_statements(query):
                raise InputError("the query is empty")
            if output is None:
                _print_result(connection.execute(query))
                return
            if (result := connection.sql(query)) is None:
                raise InputError("the query gives no table to write")
            with writing_file(output, (".csv", ".parquet", ".geojson")) as partial:
                if output.suffix.lower() == ".csv":
                    _for_spreadsheets(result).write_csv(plain_path(partial))
                elif output.suffix.lower() == ".geojson":
                    write_geojson(result, partial)
                else:
                    result.write_parquet(plain_path(partial))
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            raise InputError(str(error).split("\n\nLINE")[0]) from None
    logging.getLogger("shoal").info("Wrote %s.", output)
