"""The tables in which the second pass meets the rows, and their cutting into blocks."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shoal.readers.parse.cells import plain


def pack(values: np.ndarray) -> pa.Array:
    """A (rows, width) array as one column."""
    flat = pa.array(values.ravel())
    return flat if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def values_of(table: pa.Table) -> np.ndarray:
    column = plain(table["values"])
    return np.asarray(column.flatten() if pa.types.is_nested(column.type) else column).reshape(len(table), -1)


def array_of(table: pa.Table, name: str) -> np.ndarray:
    return np.asarray(plain(table[name]))


def regroup(tables: Iterable[pa.Table], keys: list[str], size: int) -> Iterator[pa.Table]:
    """Cut ordered rows into blocks of `size` units from one group. A unit is a run of equal `keys`."""
    pending: list[pa.Table] = []
    last: dict[str, object] = {}
    held = 0

    def changes(table: pa.Table, name: str) -> np.ndarray:
        column, changed = array_of(table, name), np.empty(len(table), bool)
        changed[0], last[name] = column[0] != last.get(name), column[-1]
        np.not_equal(column[1:], column[:-1], out=changed[1:])
        return changed

    for table in filter(len, tables):
        new_group = changes(table, "group") if "group" in table.column_names else np.zeros(len(table), bool)
        new_unit = new_group.copy()
        for key in keys:
            new_unit |= changes(table, key)
        starts, begin = np.flatnonzero(new_unit), 0
        groups = pairwise([0, *np.flatnonzero(new_group[starts]).tolist(), len(starts)])
        for index, (low, high) in enumerate(groups):
            opening = range(low if index else low + size - held, high, size)
            held = high - opening[-1] if opening else held + high - low
            for cut in starts[opening.start : opening.stop : size].tolist():
                if block := list(filter(len, [*pending, table.slice(begin, cut - begin)])):
                    yield pa.concat_tables(block)
                pending, begin = [], cut
        pending.append(table.slice(begin))
    if pending:
        yield pa.concat_tables(pending)
