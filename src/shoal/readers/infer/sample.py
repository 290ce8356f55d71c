"""The first rows of an input, from which the columns' roles are chosen."""

from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.readers.formats.dataset import FILE_COLUMN, Dataset
from shoal.readers.formats.source import EmptyFile, Wanted
from shoal.readers.names import is_date, is_id
from shoal.readers.parse.cells import Cell, as_text, as_typed, cell_kinds, commonest_kinds, is_text, kind_of_type, plain
from shoal.readers.parse.dates import lacks_years
from shoal.readers.parse.lists import is_number_list
from shoal.readers.parse.numbers import evident_mark, matches, parse_numbers

SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 500_000
SAMPLE_FILES = 20
TYPING_CELLS = 20_000


def _first_rows(dataset: Dataset) -> tuple[list[pa.Table], bool]:
    """The head of each of the first files, at least two, and whether that is all there is."""
    columns = dataset.columns + [FILE_COLUMN] * (dataset.has_file_column and len(dataset.paths) > 1)
    enough = int(np.clip(SAMPLE_CELLS // len(columns), 20, SAMPLE_ROWS))
    heads: list[pa.Table] = []
    for file, source in dataset.sources():
        tables = (part.load().table for part in file.parts(source, Wanted(columns), lenient=True))
        if head := next(filter(len, tables), None):
            heads.append(head.slice(0, enough))
        if len(heads) == SAMPLE_FILES or (len(heads) > 1 and sum(map(len, heads)) >= enough):
            break
    return heads, sum(map(len, heads)) < enough and len(heads) < SAMPLE_FILES


def _joined(pieces: list[pa.Array]) -> pa.Array:
    types = {piece.type for piece in pieces} - {pa.null()}
    if len(types) > 1 and {kind_of_type(stored) for stored in types} == {Cell.NUMBER}:
        types = {pa.float64()}
    if len(types) > 1 and all(map(is_number_list, types)):
        whole = all(pa.types.is_integer(stored.value_type) for stored in types)
        types = {pa.large_list(pa.int64() if whole else pa.float64())}
    common = next(iter(types), pa.null()) if len(types) < 2 else pa.string()
    if len(pieces) == 1:
        return pieces[0]
    return pa.concat_arrays(
        [as_text(part) if common == pa.string() else part.cast(common, safe=False) for part in pieces]
    )


class Sample:
    def __init__(self, dataset: Dataset) -> None:
        heads, self.is_whole = _first_rows(dataset)
        if not heads:
            raise EmptyFile(dataset.name)
        self.rows = sum(map(len, heads))
        self.file_rows = [len(head) for head in heads]
        self.columns = {name: _joined([plain(head[name]) for head in heads]) for name in heads[0].column_names}
        self.kinds = {name: kind_of_type(column.type) for name, column in self.columns.items()}
        self._texts = [name for name, column in self.columns.items() if is_text(column)]
        self.codes: set[str] = set()  # Columns like 00123, which are names and not amounts.
        if self._texts:
            kinds = commonest_kinds(cell_kinds(self._cells).reshape(len(self._texts), -1).T)
            self.kinds.update(zip(self._texts, map(Cell, kinds), strict=True))
            dates = (name for name in self._texts if self.kinds[name] == Cell.DATE)
            self.kinds |= {name: Cell.TEXT for name in dates if lacks_years(self.columns[name])}
            padded = matches(self._cells, r"^\s*0\d{2,}\s*$").reshape(len(self._texts), -1)
            self.codes = {name for name, cells in zip(self._texts, padded, strict=True) if cells.any()}
        self._keys: dict[str, np.ndarray] = {}

    @cached_property
    def _cells(self) -> pa.Array:
        """Rows from all over the sample, one text column after another: wide files are typed in one go."""
        count = int(np.clip(TYPING_CELLS // len(self._texts), min(20, self.rows), self.rows))
        rows = np.random.default_rng(0).choice(self.rows, count, replace=False)
        every = pa.concat_arrays([self.columns[name] for name in self._texts])
        return every.take((np.arange(len(self._texts))[:, None] * self.rows + rows).ravel())

    @cached_property
    def decimal(self) -> str | None:
        if not self._texts:
            return None
        amounts = [self.kinds[name] == Cell.NUMBER and not is_id(name) for name in self._texts]
        return evident_mark(self._cells.filter(np.repeat(amounts, len(self._cells) // len(amounts))))

    @cached_property
    def decorated(self) -> set[str]:
        """The columns that SQL would read otherwise: numbers like $1,200, and text with spaces round it."""
        if not self._texts:
            return set()
        shape = len(self._texts), -1
        is_bare = matches(self._cells, r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$")
        dressed = (matches(self._cells, r"\d") & ~is_bare).reshape(shape).any(axis=1)
        padded = matches(self._cells, r"^\s+\S|\S\s+$").reshape(shape).any(axis=1)
        is_amount = [self.kinds[name] == Cell.NUMBER for name in self._texts]
        return set(compress(self._texts, np.where(is_amount, dressed, padded)))

    def is_iso(self, name: str) -> bool:
        """Whether it is text like 2024-01-31 13:30, without an offset."""
        try:
            return is_text(self.columns[name]) and bool(self.columns[name].cast(pa.timestamp("us")))
        except pa.ArrowInvalid:
            return False

    def numbers(self, name: str) -> np.ndarray:
        column = self.columns[name]
        if is_text(column):
            return parse_numbers(column, given=self.decimal or "point")[0]
        return np.asarray(column.cast(pa.float64(), safe=False))

    def add_joint_key(self, name: str, parts: list[str]) -> None:
        """Let `name` stand for these columns together."""
        self._keys[name] = self.keys(*parts)

    def is_name(self, name: str) -> bool:
        return self.kinds[name] == Cell.TEXT or name in self.codes

    def is_dated(self, name: str) -> bool:
        return self.kinds[name] == Cell.DATE or (self.kinds[name] == Cell.NUMBER and is_date(name))

    def is_integer(self, name: str) -> bool:
        column = self.columns[name]
        if self.kinds[name] != Cell.NUMBER:
            return False
        first = column[0].as_py()
        if isinstance(first, float) and first % 1 > 0:  # Spares wide tables a look at every column.
            return False
        numbers = self.numbers(name)
        return bool(np.array_equal(np.floor(numbers), numbers, equal_nan=True))

    def keys(self, *names: str | None) -> np.ndarray:
        """Numbers from 0, equal where the rows agree in all these columns."""
        joint = np.zeros(self.rows, np.int64)
        for name in filter(None, names):
            if name not in self._keys:
                column = as_text(self.columns.get(name, pa.nulls(self.rows))).fill_null("")
                self._keys[name] = pc.dictionary_encode(column).indices.to_numpy()
            joint = np.asarray(pc.dictionary_encode(joint * self.rows + self._keys[name]).indices, np.int64)
        return joint

    def distinct(self, *names: str | None) -> int:
        return int(self.keys(*names).max()) + 1

    def blanks(self, name: str) -> int:
        return int(as_typed(self.columns[name]).null_count)

    def is_contiguous(self, name: str) -> bool:
        """Whether equal values lie together."""
        return bool((np.diff(self.keys(name)) >= 0).all())

    def is_running(self, name: str, within: str | None = None) -> bool:
        """Whether the column counts the rows: in all, in each file, or for each value of `within`."""
        if self.rows < 3 or not self.is_integer(name):
            return False
        numbers = self.numbers(name)
        if np.isinf(numbers).any() or not (numbers.min() in (0, 1) or self.rows >= 20):
            return False
        files = FILE_COLUMN if len(self.file_rows) > 1 else None
        for owner in dict.fromkeys([None, within, files]):
            keys = self.keys(owner)
            order = np.lexsort((numbers, keys))
            inner = np.diff(keys[order]) == 0
            if 2 * inner.sum() >= self.rows and (np.diff(numbers[order])[inner] == 1).all():
                return True
        return False
