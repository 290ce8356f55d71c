"""The items that cannot be used, each with its reason and its place in the input."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.readers.batches import ITEMS, REJECTS
from shoal.readers.formats.source import Lines
from shoal.schemas.arrow import constant


def item_table(numbers: np.ndarray, ids: pa.Array | None = None, observed: pa.Array | None = None) -> pa.Table:
    columns = [pa.array(numbers, pa.int64()), ids, observed]
    filled = [
        constant(None, field.type, len(numbers)) if column is None else column
        for column, field in zip(columns, ITEMS, strict=True)
    ]
    return pa.Table.from_arrays(filled, schema=ITEMS)


class Rejects:
    def __init__(self) -> None:
        self._chunks: list[tuple[int, str, Lines]] = []
        self._tables: list[pa.Table] = []
        self._amounts: Counter[str] = Counter()
        self._examples: dict[str, tuple[int, str]] = {}

    def add_chunk(self, first_row: int, place: str, lines: Lines) -> None:
        """Remember where the input's rows from `first_row` on are."""
        self._chunks.append((first_row, place, lines))

    def add(
        self,
        reason: str,
        items: pa.Table,
        rows: np.ndarray,
        group: str | None = None,
        *,
        details: np.ndarray | None = None,
        amount: int | None = None,
    ) -> None:
        """`details` follow each item's reason. `amount` is how much is lost, if not the item count."""
        if not len(items):
            return
        reasons = pa.repeat(reason, len(items))
        if details is not None:
            reasons = pc.binary_join_element_wise(reasons, pa.array(details).cast(pa.string()), ": ")
        groups = pa.repeat(pa.scalar(group, pa.string()), len(items))
        self._tables.append(pa.table([*items.columns, groups, reasons, rows], [*REJECTS.names[:-1], "row"]))
        self._amounts[reason] += len(items) if amount is None else amount
        self._examples.setdefault(reason, (int(rows[0]), reasons[0].as_py()))

    def _places(self, rows: np.ndarray) -> pa.Array:
        firsts = np.array([first for first, _, _ in self._chunks])
        chunk_of = np.searchsorted(firsts, rows, side="right") - 1
        order, lines = np.argsort(chunk_of, kind="stable"), np.empty(len(rows), np.int64)
        for members in filter(len, np.split(order, np.flatnonzero(np.diff(chunk_of[order])) + 1)):
            first, _, numbers = self._chunks[chunk_of[members[0]]]
            within = rows[members] - first
            lines[members] = within + numbers.start if isinstance(numbers, range) else numbers[within]
        files = pa.array([place for _, place, _ in self._chunks]).take(chunk_of)
        return pc.binary_join_element_wise(files, pa.array(lines).cast(pa.string()), " ")

    def stop_if_most(self, kept: int, noun: str, advice: str = "") -> None:
        """Weigh what was added since the last call against what was `kept`."""
        amounts, self._amounts = self._amounts, Counter()
        if amounts.total() > kept:
            row, reason = self._examples[amounts.most_common(1)[0][0]]
            raise InputError(
                f"{amounts.total():,} of {amounts.total() + kept:,} {noun} would be rejected, "
                f"most like {self._places(np.array([row]))[0]}: {reason}{advice}"
            )

    def table(self) -> pa.Table:
        if not self._tables:
            return REJECTS.empty_table()
        table = pa.concat_tables(self._tables).sort_by("item")
        return pa.Table.from_arrays([*table.columns[:-1], self._places(table["row"].to_numpy())], schema=REJECTS)
