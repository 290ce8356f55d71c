"""CSV and its relatives. The file is cut at line ends into blocks, which Arrow parses side by side."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shoal.errors import InputError
from shoal.readers.formats.files import COMPRESSIONS
from shoal.readers.formats.footer import FOOT_ROWS, Footer, Grid, find_footer
from shoal.readers.formats.header import HEAD_CELLS, HEAD_ROWS, find_heading
from shoal.readers.formats.lines import (
    BLANK,
    MAX_LINE_BYTES,
    Block,
    blocks_in,
    count_lines,
    find_encoding,
    line_blocks,
    line_spans,
)
from shoal.readers.formats.source import Chunk, Loader, Source, Wanted
from shoal.readers.parse.numbers import COMMON_MISSING, MARKS, AmbiguousCell
from shoal.schemas.reading import ReadOptions

BLOCK_BYTES = 1 << 22
BLOCK_BYTES_PER_COLUMN = 1 << 11  # Each column of a block has a fixed cost, so wide files need larger ones.
HEAD_BYTES = 1 << 18
SEPARATORS = "\t;|,"  # In the order that breaks a tie: a comma may also be a decimal mark.


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row with the 0-based line it starts on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for row in reader:
            yield line, row
            line = reader.line_num
    except csv.Error:
        raise AmbiguousCell(line, "a quote is opened and not closed at the end of its cell") from None


def _find_separator(head: str) -> str:
    """The one that cuts the most lines into equally many cells, outside quotes."""
    lines = [line for line in re.sub(r'(?<![^\s,;|])"[^"]*"(?:"[^"]*")*', "0", head).splitlines() if line.strip()]
    numbers_only = all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])
    if numbers_only and not set("".join(lines[:1])) & set(SEPARATORS):
        return "\t"  # One column, perhaps with decimal commas.

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0) if 3 * counts.total() >= len(lines) else 0

    if agreement(best := max(SEPARATORS, key=agreement)):
        return best
    spaced = sum(bool(re.search(r" [-+.\d]+(e[-+]?\d+)?\s*$", line.lstrip(), re.I)) for line in lines)
    return " " if 2 * spaced > len(lines) else ","


@dataclass(frozen=True)
class _Dialect:
    file: str
    separator: str
    names: list[str]
    cells: int  # In a usual row, with any blank ones at its end.
    header_cells: int

    def load(self, block: Block, wanted: Wanted, may_be_mean: bool) -> Chunk:
        return self._cells(block.data, block.first_line, block.line_count, wanted)._replace(may_be_mean=may_be_mean)

    def _cells(self, block: bytes, first_line: int, count: int, wanted: Wanted) -> Chunk:
        if self.separator == " ":
            block = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", block))
        # Arrow would keep the quotes of a cell that starts with a space.
        regular = b'"' not in block or self.separator.encode() + b' "' not in block
        types = dict.fromkeys(wanted.numbers, pa.float64()) | dict.fromkeys(wanted.dates, pa.timestamp("us"))
        for known in ([types, {}] if types else [types]) if regular else []:
            with suppress(pa.ArrowInvalid):
                table = self._parse(block, wanted, known)
                if len(table) == count:
                    return self._without_blank_lines(table, block, first_line, wanted)
        try:
            return self._parse_irregular(block.decode(), first_line, wanted)
        except AmbiguousCell as cell:
            raise InputError(f"{self.file} line {first_line + cell.index}: {cell.problem}") from None

    def _parse(self, block: bytes, wanted: Wanted, known: dict[str, pa.DataType]) -> pa.Table:
        spare = [f"\0{place}" for place in range(len(self.names), self.cells)]
        types = {name: known.get(name, pa.string()) for name in wanted.columns}
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=self.names + spare, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(
                delimiter=self.separator, quote_char=b'"' in block and '"', ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=types | dict.fromkeys(spare, pa.null()),
                include_columns=wanted.columns + spare,
                null_values=COMMON_MISSING,
                decimal_point=MARKS[wanted.decimal],
            ),
        )
        return table.select(wanted.columns) if spare else table

    def _without_blank_lines(self, table: pa.Table, block: bytes, first_line: int, wanted: Wanted) -> Chunk:
        lines = range(first_line, first_line + len(table))
        blank = np.ones(len(table), bool)
        for column in sorted(table.columns[:8], key=lambda column: column.type == pa.string()):
            text = column.type == pa.string()
            blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "") if text else column.is_null())
            if not blank.any():
                return Chunk(table, lines)
        written = block.splitlines()
        blank[blank] = [not written[index].strip(BLANK) for index in np.flatnonzero(blank)]
        return Chunk(table.filter(~blank), np.flatnonzero(~blank) + first_line)

    def _parse_irregular(self, text: str, first_line: int, wanted: Wanted) -> Chunk:
        """Rows of unequal length, or with line ends inside quotes."""
        width, rows, lines = len(self.names), [], []
        for line, row in _rows(text, self.separator, strict=True):
            # A note beside the table stands under a blank heading, or after a blank cell.
            if len(row) > max(width, self.header_cells) and row[width].strip():
                advice = f"put quotes around a cell that holds {self.separator!r}"
                raise AmbiguousCell(line, f"{len(row)} cells where {width} are expected: {advice}")
            if "".join(row[:width]).strip():
                rows.append(row + [""] * (width - len(row)))
                lines.append(first_line + line)
        places = {name: place for place, name in enumerate(self.names)}
        columns = {name: pa.array([row[places[name]] for row in rows], pa.string()) for name in wanted.columns}
        return Chunk(pa.table(columns), np.array(lines, np.int64))

    def without_footer(self, block: Block, head: Grid) -> tuple[Block, Footer]:
        """`head` is the table's first rows."""
        last_end = re.compile(rb"[^\r\n]*").match(block.data, len(block.data.rstrip(BLANK)))
        data = block.data[: last_end.end()] if last_end else block.data
        tail = data.rsplit(b"\n" if b"\n" in data else b"\r", FOOT_ROWS)[-FOOT_ROWS:]
        rows = [next(_rows(line.decode(), self.separator), (0, []))[1][: len(self.names)] for line in tail]
        # In a short file the head reaches into the tail, and no row may vouch for itself.
        footer = find_footer(rows, [row for row in head if row[: len(self.names)] not in rows])
        data = data[: max(len(data) - sum(len(line) + 1 for line in tail[len(tail) - footer.rows :]), 0)]
        return block._replace(data=data, line_count=count_lines(data)), footer


def _without_first_lines(block: Block, count: int) -> Block:
    if count <= 0:
        return block
    start = sum(len(line[0]) for line in islice(re.finditer(rb"[^\r\n]*(\r\n|\r|\n|$)", block.data), count))
    data = block.data[start:]
    return block._replace(data=data, first_line=block.first_line + count, line_count=count_lines(data))


def _head(path: Path, encoding: str, header_line: int) -> list[str]:
    """The first lines: enough to see the table's form, and few of them when they are long."""
    lines: list[str] = []
    size = 0
    for block in line_blocks(path, encoding, HEAD_BYTES):
        if not lines and block.first_line > 1:  # The head is blank.
            break
        for line in io.StringIO(block.data.decode(), newline=""):
            lines.append(line)
            size += len(line)
            if len(lines) >= header_line + (HEAD_ROWS if size < 8 * HEAD_CELLS else 6):
                return lines
    return lines


def open_text(path: Path, options: ReadOptions) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    encoding = codecs.lookup(options.encoding or find_encoding(path)).name
    head = _head(path, encoding, options.header or 0)
    text = "".join(head)
    if re.match(r'\s*(\[?\s*\{\s*"|<[?!]\w|<html)', text):
        raise InputError(f"{path.name} is not a table: save it as CSV, Parquet or Excel, with that extension")
    separator = _find_separator(text)
    numbered = list(_rows(text, separator))
    rows: Grid = [row for _, row in numbered]
    lines = [line + 1 for line, _ in numbered]
    heading = find_heading(path, rows, lines, options.header)
    skipped = lines[heading.start] - 1 if heading.start < len(lines) else len(head)
    names, width = heading.names, len(heading.names)
    cells = max([width, *multimode(len(row) for row in rows[heading.start :] if row)[:1]])
    if not heading.has_header:  # Later rows may fill the blank padding of the first ones.
        names = names + [f"column_{place + 1}" for place in range(width, cells if cells > width + 1 else 0)]
    dialect = _Dialect(path.name, separator, names, cells, heading.header_cells)
    notes = heading.notes
    if encoding == "cp1252" and not options.encoding:
        notes.append(f"Read {path.name} as Windows-1252 text (--encoding names another).")

    size = max(BLOCK_BYTES, min(width * BLOCK_BYTES_PER_COLUMN, 1 << 25))

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        for block in blocks_in(path, wanted.span) if wanted.span else line_blocks(path, encoding, size):
            block, footer = _without_first_lines(block, skipped + 1 - block.first_line), Footer()
            if block.is_last:
                block, footer = dialect.without_footer(block, rows[heading.start :])
                notes.extend(footer.notes(path.name))
            if block.data:
                yield partial(dialect.load, block, wanted, footer.may_be_mean)

    columns = heading.columns if heading.has_header else names
    can_seek = encoding == "utf-8" and path.suffix.lower() not in COMPRESSIONS
    spans = partial(line_spans, path, size) if can_seek else list
    return Source(path.name, "line", columns, loaders, notes, heading.has_header, separator == ";", spans)
