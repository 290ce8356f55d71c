"""Workbooks: Excel's formats and OpenDocument."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.readers.formats.footer import FOOT_ROWS, find_footer
from shoal.readers.formats.header import HEAD_CELLS, HEAD_ROWS, find_heading
from shoal.readers.formats.sheet_cells import as_column, is_number, row_texts
from shoal.readers.formats.sheet_extent import require_compact_sheet
from shoal.readers.formats.source import Chunk, EmptyFile, Loader, Source, Wanted, blaming
from shoal.readers.names import Names, listed
from shoal.schemas.reading import ReadOptions

MAX_BYTES = 200 << 20  # A sheet is read whole.
CHUNK_ROWS = 20_000


class Sheet(NamedTuple):
    name: str
    rows: dict[int, list[Any]]  # Those that are not blank, by their index from 0.
    merged: list[tuple[tuple[int, int], tuple[int, int]]]  # The first and last (row, column) of each merged cell.

    def holds_table(self) -> bool:
        """A sheet of notes has few rows with a number in them."""
        return sum(any(map(is_number, row)) for row in islice(self.rows.values(), HEAD_ROWS)) >= 2

    def fill_merged_cells(self, first_row: int) -> None:
        """A cell merged down a column holds for each of its rows."""
        for (top, column), (bottom, _) in self.merged:
            if top >= first_row and top in self.rows and column < len(self.rows[top]):
                for index in filter(self.rows.__contains__, range(top + 1, bottom + 1)):
                    self.rows[index][column] = self.rows[top][column]


def _read_sheet(path: Path, book: CalamineWorkbook, name: str) -> Sheet:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        require_compact_sheet(path, name)
    sheet, merged = book.get_sheet_by_name(name, load_merged_cells=True), []
    if sheet.start is None:
        return Sheet(name, {}, [])
    with suppress(MergedCellsNotSupported):
        merged = sheet.merged_cell_ranges
    margin = [""] * sheet.start[1]
    rows = {index: margin + row for index, row in enumerate(sheet.iter_rows()) if row.count("") < len(row)}
    return Sheet(name, rows, merged)


def _choose_sheet(path: Path, asked: str | None) -> tuple[Sheet, list[str]]:
    """The sheet to read, and the names of those passed over."""
    with blaming(path.name, CalamineError, KeyError, ParseError), CalamineWorkbook.from_path(path) as book:
        if asked is not None:
            return _read_sheet(path, book, Names(book.sheet_names, path.name, "sheet").find(asked)), []
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
        sheets = []
        for name in names:
            sheets.append(_read_sheet(path, book, name))
            if sheets[-1].holds_table():
                break
    if not sheets:
        raise EmptyFile(path.name)
    chosen = max(sheets, key=lambda sheet: (sheet.holds_table(), sum(map(len, sheet.rows.values()))))
    return chosen, [name for name in names if name != chosen.name]


def open_excel(path: Path, options: ReadOptions) -> Source:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_BYTES >> 20} MB for a workbook: save it as CSV")
    sheet, others = _choose_sheet(path, options.sheet)
    if not (rows := sheet.rows):
        raise EmptyFile(path.name)
    count = (options.header or 0) + min(HEAD_ROWS, max(12, HEAD_CELLS // len(rows[min(rows)])))
    head = [row_texts(rows.get(index, [])) for index in range(min(count, max(rows) + 1))]
    heading = find_heading(path, head, list(range(1, len(head) + 1)), options.header)
    sheet.fill_merged_cells(heading.start)
    width = len(heading.names)
    used = [index for index, row in rows.items() if index >= heading.start and row[:width].count("") < width]
    tail = [row_texts(rows[index][:width]) for index in used[-FOOT_ROWS:]]
    footer = find_footer(tail, head[heading.start :][: len(used) - len(tail)])
    used = used[: len(used) - footer.rows]
    places = {name: place for place, name in enumerate(heading.names)}
    notes = heading.notes + footer.notes(path.name)
    if others:
        notes.append(f"Read the sheet {sheet.name} of {path.name}, not {listed(others)} (--sheet names another).")

    def load(part: list[int], wanted: Wanted) -> Chunk:
        columns = {
            name: as_column([rows[index][places[name]] for index in part], part[-1], name in wanted.numbers)
            for name in wanted.columns
        }
        return Chunk(pa.table(columns), np.array(part) + 1, footer.may_be_mean and part[-1] == used[-1])

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        return (partial(load, used[part], wanted) for part in slices(len(used), CHUNK_ROWS))

    return Source(path.name, "row", heading.columns, loaders, notes, heading.has_header)
