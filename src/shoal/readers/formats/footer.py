"""Finds the lines below a table that are labelled as its totals. `totals` finds them by their numbers."""

import re
from typing import NamedTuple

FOOT_ROWS = 8
_SUMMARY = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totaal|totale|average|mean) ?:?|```", re.IGNORECASE
)

Grid = list[list[str]]


class Footer(NamedTuple):
    rows: int = 0  # How many of the last rows are not data.
    word: str = ""
    may_be_mean: bool = False  # The last row of data has a label like Average.

    def notes(self, file: str) -> list[str]:
        return [f"Skipped the end of {file}, from its {self.word!r} line on."] if self.rows else []


def _filled(row: list[str]) -> dict[int, str]:
    return {place: cell.strip() for place, cell in enumerate(row) if cell.strip()}


def _label(cells: dict[int, str]) -> str:
    return next(iter(cells.values()), "")


def _may_be_category(row: dict[int, str], above: list[dict[int, str]]) -> bool:
    """Whether the row is as full as the others, and its label stands in a column of words that repeat."""
    place = next(iter(row))
    column = [cells[place] for cells in above if place in cells]
    are_words = not any(re.search(r"\d", cell) for cell in column)
    is_full = row.keys() >= set.intersection(*map(set, above))
    return row[place] in column or (is_full and are_words and len(set(column)) < len(column))


def find_footer(tail: Grid, head: Grid) -> Footer:
    """`tail` is a table's last rows, and `head` some rows of data before those."""
    rows, earlier = list(map(_filled, tail)), list(map(_filled, head))
    footer = Footer()
    for index, row in enumerate(rows):
        above = list(filter(None, earlier + rows[:index]))
        ends_table = all(_SUMMARY.fullmatch(_label(below)) or len(below) <= 1 for below in rows[index + 1 :])
        if not (above and _SUMMARY.fullmatch(_label(row)) and ends_table):
            continue
        # A rating may be Average and a brand Total. The row's numbers will tell, if it stays the last.
        is_last = not any(rows[index + 1 :])
        if _may_be_category(row, above) and (is_last or _label(row) in map(_label, above)):
            footer = Footer(may_be_mean=True)
        else:
            return Footer(len(rows) - index, _label(row), footer.may_be_mean)
    return footer
