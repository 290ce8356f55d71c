"""Finds the table in a sheet of text cells: below titles, above totals, with or without a header."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from shoal.errors import InputError
from shoal.readers.formats.files import plain_name
from shoal.readers.formats.footer import Grid
from shoal.readers.formats.source import EmptyFile, require_width
from shoal.readers.names import distinct_names, has_role, listed
from shoal.readers.parse.cells import Cell, cell_kinds, commonest_kinds

HEAD_ROWS = 120
HEAD_CELLS = 50_000


@dataclass(frozen=True)
class Heading:
    names: list[str]  # One for each cell of a row.
    columns: list[str]  # Those that are not blank from the top down.
    start: int  # The index of the first data row.
    has_header: bool
    header_cells: int  # With the blank ones that a spreadsheet adds to reach the notes beside a table.
    notes: list[str]


def _reach(row: list[str]) -> int:
    """The row's length without its trailing blanks."""
    length = len(row)
    while length and not row[length - 1]:
        length -= 1
    return length


def _numbers(row: list[str], kinds: np.ndarray) -> np.ndarray:
    cells = (cell.replace(",", ".") for cell, kind in zip(row, kinds, strict=False) if kind == Cell.NUMBER)
    plain = re.compile(r"-?\d{1,50}\.?\d*(e[+-]?0?\d\d?)?", re.IGNORECASE).fullmatch  # Too small to overflow.
    return np.array([float(cell) for cell in cells if plain(cell)])


def _counts_off(numbers: np.ndarray) -> bool:
    """Whether the numbers label columns, as 0, 1, 2 and 400, 402, 404, 406 do."""
    steps = np.diff(numbers)
    if len(steps) < 3:
        return len(steps) > 0 and numbers.tolist() == list(range(len(numbers)))
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0))


def _could_name_columns(rows: Grid, kinds: np.ndarray, index: int) -> bool:
    """Of a row of numbers: it counts them off, unlike the next row, or starts with a word like id."""
    below, first = min(index + 1, len(rows) - 1), rows[index][0]
    counting = [_counts_off(_numbers(rows[at], kinds[at])) for at in (index, below)]
    named = has_role(first) and not re.search(r"\d", first) and first != rows[below][0]
    return named or counting == [True, False]


def _find_header(rows: Grid, kinds: np.ndarray, agrees: np.ndarray, differs: np.ndarray) -> int | None:
    """`agrees` and `differs` count each row's cells that are, and are not, of their column's kind."""
    filled = np.array([sum(map(bool, row)) for row in rows])
    usual = np.median(filled[filled > 0])
    candidates: list[int] = []
    for index in np.flatnonzero(filled).tolist():
        if differs[index] > agrees[index] or not agrees.any():
            candidates.append(index)
        elif filled[index] > usual / 2:
            # A row that looks like data is the header only if no row above is wide enough to be.
            is_first = all(filled[above] < max(usual - 1, 2) or not filled[above + 1] for above in candidates)
            if is_first and (differs[index] or _could_name_columns(rows, kinds, index)):
                candidates.append(index)
            elif agrees[index] and not differs[index] and filled[index] >= usual:
                break

    def rank(index: int) -> tuple[int, ...]:
        cells = set(rows[index]) - {""}
        followed = index + 1 < len(rows) and filled[index + 1] > 0
        is_comment = rows[index][0].startswith("# ")
        return not is_comment, len(cells), bool(followed), sum(map(has_role, rows[index][:100])), -index

    # A title is narrower than the table.
    return max((index for index in candidates if filled[index] >= min(usual, 2)), key=rank, default=None)


def _starts_with_labels(path: Path, rows: Grid) -> bool:
    """The UCR archive's files have no header, and the class in the first column."""
    name = plain_name(path)
    firsts = _numbers([row[0] for row in rows], np.full(len(rows), Cell.NUMBER))
    if (firsts % 1).any() or 2 * len(firsts) < len(rows) or len(rows[0]) <= 8:
        return False
    fractions = any(re.search(r"\.\d*[1-9]", row[1]) for row in rows)
    return name.stem.endswith(("_TRAIN", "_TEST")) or (name.suffix.lower() == ".tsv" and fractions)


def _has_record_types(rows: Grid, kinds: np.ndarray) -> bool:
    """Whether each row starts with a code that says what it holds, as in NEM12 files and meter data flows."""
    reaches: dict[str, list[int]] = {}
    for row in rows:
        reaches.setdefault(row[0], []).append(_reach(row))
    are_codes = len(set(map(len, reaches))) == len(set(kinds[:, 0])) == 1 and 0 < len(rows[0][0]) <= 4
    if not are_codes or len(reaches) < 3 or 2 * len(reaches) > len(rows) + 3:
        return False
    # A header would be as wide as its table, and curves of unequal length would hold numbers alone.
    widths = {code: np.median(found) for code, found in reaches.items()}
    narrow = {code for code, width in widths.items() if 2 * width <= max(widths.values())}
    return len(narrow) >= 2 and rows[0][0] in narrow and Cell.TEXT in kinds[0, 1:]


def _name_columns(header: list[str], body: Grid) -> tuple[list[str], list[str]]:
    """A name for each cell of a row, and those of the columns that are not blank from the top down."""
    body = [row for row in body if any(row)]
    cells = list(header)
    if not cells[0] and "index" not in cells and all(row[0] for row in body):
        cells[0] = "index"  # As pandas and R save their row names.
    # Cells past the header's end are a column without a name if most rows have them, else a broken row.
    reaches = [_reach(row) for row in body]
    unnamed = 2 * sum(reach > _reach(cells) for reach in reaches) > len(body)
    names = distinct_names(cells[: max(reaches) if unnamed else _reach(cells)])
    return names, [name for at, name in enumerate(names) if cells[at] or any(row[at] for row in body)]


def find_heading(path: Path, rows: Grid, lines: list[int], header_line: int | None) -> Heading:
    """`rows` are the first rows, and `lines` their numbers."""
    rows = [[cell.strip() for cell in row] for row in rows]
    width = max(map(_reach, rows), default=0)
    if width == 0:
        raise EmptyFile(path.name)
    require_width(path.name, width)
    lengths = list(map(len, rows))
    rows = [row[:width] + [""] * (width - len(row)) for row in rows]
    kinds = cell_kinds(pa.array([cell for row in rows for cell in row], pa.string())).reshape(-1, width)
    used = np.flatnonzero([any(row) for row in rows])
    usual = commonest_kinds(kinds[used[len(used) // 2 :]])
    typed = (usual != Cell.TEXT) & (kinds != Cell.EMPTY)
    agrees = (typed & (kinds == usual)).sum(axis=1)
    differs = (typed & (kinds != usual) & ((usual != Cell.EMPTY) | (kinds == Cell.TEXT))).sum(axis=1)

    if header_line is None:
        if _has_record_types([rows[index] for index in used], kinds[used]):
            codes = listed(dict.fromkeys(rows[index][0] for index in used))
            raise InputError(
                f"{path.name} holds records of several types ({codes}), not one table: "
                "convert it to a table with one reading or one curve a row"
            )
        header = _find_header(rows, kinds, agrees, differs)
    elif header_line and (header_line not in lines or not any(rows[lines.index(header_line)])):
        raise InputError(f"--header {header_line}: {path.name} has no column names on that line")
    else:
        header = lines.index(header_line) if header_line else None

    if header is None:
        is_data = [agrees[at] or (row[-1] and not differs[at]) for at, row in enumerate(rows)]
        top = start = int(used[0] if header_line == 0 else np.argmax(np.array(is_data, bool)))
        labelled = _starts_with_labels(path, [row for row in rows[start:] if any(row)])
        names = columns = distinct_names(["label" if labelled else "", *[""] * (width - 1)])
        notes = [f"{path.name} has no header line, so its columns are numbered (--header 1 if it has one)."]
    else:
        top, start, notes = header, header + 1, []
        dashes = [set(row) - {""} == {"-"} for row in rows[start : start + 1]]
        if start + 1 < len(rows) and not agrees[start] and (differs[start] or dashes[0]):
            notes.append(f"Skipped line {lines[start]} of {path.name}, taken as units: it holds no data.")
            start += 1
        cells = [rows[header][0].removeprefix("# "), *rows[header][1:]]
        if lengths[header] == width - 1 and all(row[-1] for row in rows[start:] if any(row)):
            cells = ["", *cells[:-1]]  # R leaves out the heading of its row names.
        if all(kinds[header] == Cell.NUMBER) and header_line is None:
            notes.append(f"Took line {lines[top]} of {path.name} as the header (--header 0 if it is data).")
        names, columns = _name_columns(cells, rows[start:])
    if used[0] < top:
        notes.append(f"Skipped the text above line {lines[top]} of {path.name}.")
    if any(any(row[len(names) :]) for row in rows[start:]):
        notes.append(f"Skipped the cells beside the table in {path.name}.")
    return Heading(names, columns, start, header is not None, 0 if header is None else lengths[header], notes)
