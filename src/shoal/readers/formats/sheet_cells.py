"""A workbook's cells as text and numbers, which are then parsed as a CSV file's are."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from shoal.readers.parse.dates import SECOND, are_whole_seconds, spreadsheet_drift

DAY_ZERO = datetime(1899, 12, 30)
# Workbooks count a 29 February 1900, so their first days run from here. 24:00 is stored as day 1.
EARLY_DAY_ZERO = datetime(1899, 12, 31)


def is_number(cell: Any) -> bool:
    return type(cell) in (float, int)


def _as_times(cells: list[Any]) -> list[Any]:
    """Times of day as timedeltas and dates as datetimes, also dates that have lost their format."""
    types = list(map(type, cells))
    mostly_dates = 2 * (types.count(date) + types.count(datetime)) > len(cells)
    has_clocks = time in types

    def convert(cell: Any) -> Any:
        if isinstance(cell, time):
            return datetime.combine(DAY_ZERO, cell) - DAY_ZERO
        if has_clocks and isinstance(cell, date) and cell.year == 1900:
            return (cell if isinstance(cell, datetime) else datetime.combine(cell, time())) - EARLY_DAY_ZERO
        if mostly_dates and is_number(cell) and 10_000 < cell < 80_000:
            return DAY_ZERO + timedelta(milliseconds=round(cell * 86_400_000))
        return cell

    return list(map(convert, cells))


def _microsecond(cell: datetime | timedelta) -> int:
    return cell.microsecond if isinstance(cell, datetime) else cell.microseconds


def _text(cell: Any, whole_seconds: bool) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if whole_seconds and isinstance(cell, datetime | timedelta) and (fraction := _microsecond(cell)):
        cell += timedelta(seconds=round(fraction / SECOND), microseconds=-fraction)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell // timedelta(seconds=1), 60)
        fraction_text = f".{cell.microseconds:06}" if cell.microseconds else ""
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction_text}"
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def as_texts(cells: list[Any], additions: int) -> list[str]:
    """Cells of one column or row. Their times may be the sum of up to `additions` steps."""
    cells = _as_times(cells)
    fractions = np.array([_microsecond(cell) for cell in cells if isinstance(cell, datetime | timedelta)])
    whole_seconds = are_whole_seconds(fractions, spreadsheet_drift(additions))
    return [_text(cell, whole_seconds) for cell in cells]


def row_texts(cells: list[Any]) -> list[str]:
    return as_texts(cells, len(cells))


def as_column(cells: list[Any], last_row: int, wants_numbers: bool) -> pa.Array:
    if all(is_number(cell) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    texts = as_texts(cells, last_row)
    if wants_numbers:  # Beside text with decimal commas, a true 1.234 must not look like a number of thousands.
        for index, cell in enumerate(cells):
            if isinstance(cell, float) and re.search(r"\.\d{3}$", texts[index]):
                texts[index] += "0"
    return pa.array(texts, pa.string())
