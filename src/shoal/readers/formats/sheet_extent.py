"""Refuses a sheet whose cells lie far apart. The workbook reader takes memory for every cell between them."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from shoal.errors import InputError

MAX_SPARSE_CELLS = 5_000_000
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_member(book: zipfile.ZipFile, sheet: str) -> str:
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(found.attrib for found in sheets if found.get("name") == sheet)
    target = targets[next(value for name, value in attributes.items() if name.endswith("}id"))]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def require_compact_sheet(path: Path, sheet: str) -> None:
    """For .xlsx and .xlsm files, whose sheets are XML."""
    with zipfile.ZipFile(path) as book, book.open(member := _sheet_member(book, sheet)) as stream:
        # A filled cell takes tens of bytes, so a sheet within this limit is at least a few percent full.
        limit = max(MAX_SPARSE_CELLS, book.getinfo(member).file_size)
        declared = _DIMENSION.search(xml := stream.read(1 << 20))
        if declared and _column_number(declared[1]) * int(declared[2]) <= limit:
            return
        last_column, last_row = b"A", 1
        while xml:
            if cells := _FILLED_CELL.findall(xml):
                last_column = max({last_column, *(letters for letters, _ in cells)}, key=_column_number)
                last_row = max(last_row, int(cells[-1][1]))
            more = stream.read(1 << 20)
            xml = more and xml[-200:] + more
    if _column_number(last_column) * last_row > limit:
        raise InputError(
            f"the sheet {sheet} of {path.name} reaches to {last_column.decode()}{last_row} and is almost empty: "
            "delete the cells that lie far from its table"
        )
