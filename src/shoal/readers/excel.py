"""Workbooks: Excel's formats and OpenDocument."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from shoal.errors import InputError
from shoal.readers.header import FOOT_ROWS, HEAD_CELLS, HEAD_ROWS, find_heading, footer_note, footer_start
from shoal.readers.names import Names, listed
from shoal.readers.source import Chunk, EmptyFile, Loader, Source, Wanted, blaming
from shoal.schemas.reading import ReadOptions

MAX_BYTES = 200 << 20  # A sheet is read whole.


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, datetime) and cell.microsecond >= 999_000:  # A fraction of a day, a little short.
        cell = cell.replace(microsecond=0) + timedelta(seconds=1)
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def _column(cells: list[Any], numbers: bool) -> pa.Array:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    texts = list(map(_text, cells))
    if numbers:  # Beside text with decimal commas, a true 1.234 must not look like a number of thousands.
        for index, cell in enumerate(cells):
            if isinstance(cell, float) and re.search(r"\.\d{3}$", texts[index]):
                texts[index] += "0"
    return pa.array(texts, pa.string())


def _holds_table(rows: list[list[Any]]) -> bool:
    """A sheet of notes has few rows with a number in them."""
    numbered = sum(any(type(cell) in (float, int) for cell in row) for row in rows[:HEAD_ROWS])
    return numbered >= 2


def _read_sheet(path: Path, asked: str | None) -> tuple[str, list[list[Any]], list[str]]:
    """The sheet's name and rows, and the other sheets' names."""
    with blaming(path.name, CalamineError), CalamineWorkbook.from_path(path) as book:

        def rows_of(name: str) -> list[list[Any]]:
            return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)

        if asked is not None:
            name = Names(book.sheet_names, path.name, "sheet").find(asked)
            return name, rows_of(name), []
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
        sheets: dict[str, list[list[Any]]] = {}
        for name in names:
            sheets[name] = rows_of(name)
            if _holds_table(sheets[name]):
                break
        if not sheets:
            raise EmptyFile(path.name)
        name = max(sheets, key=lambda name: (_holds_table(sheets[name]), sum(map(len, sheets[name]))))
        return name, sheets[name], [other for other in names if other != name]


def open_excel(path: Path, options: ReadOptions) -> Source:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_BYTES >> 20} MB for a workbook: save it as CSV")
    sheet, rows, others = _read_sheet(path, options.sheet)
    while rows and all(cell == "" for cell in rows[-1]):
        rows.pop()
    count = (options.header or 0) + min(HEAD_ROWS, max(12, HEAD_CELLS // len(rows[0]) if rows else 0))
    head = [list(map(_text, row)) for row in rows[:count]]
    heading = find_heading(path, head, list(range(1, len(head) + 1)), options.header)
    tail = [list(map(_text, row)) for row in rows[heading.start :][-FOOT_ROWS:]]
    footer, words = footer_start(tail)
    stop = len(rows) - len(tail) + footer
    used = [index for index in range(heading.start, stop) if any(cell != "" for cell in rows[index])]
    places = {name: place for place, name in enumerate(heading.names)}
    notes = heading.notes + footer_note(path.name, words)
    if others:
        notes.append(f"Read the sheet {sheet} of {path.name}, not {listed(others)} (--sheet names another).")

    def load(part: list[int], wanted: Wanted) -> Chunk:
        columns = {
            name: _column([rows[index][places[name]] for index in part], name in wanted.numbers)
            for name in wanted.columns
        }
        return Chunk(pa.table(columns), np.array(part) + 1)

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        return (partial(load, used[start : start + 20_000], wanted) for start in range(0, len(used), 20_000))

    return Source(path.name, "row", heading.columns, loaders, notes, heading.has_header)
