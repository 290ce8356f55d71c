"""Cells that each hold a list of numbers, as an embedding does."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.readers.parse.cells import Cell, kind_of_type

ABSENT = -1  # The length of a null list.
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def is_number_list(stored: pa.DataType) -> bool:
    return isinstance(stored, _LIST_TYPES) and kind_of_type(stored.value_type) == Cell.NUMBER


def list_lengths(column: pa.Array) -> np.ndarray:
    if pa.types.is_null(column.type):
        return np.full(len(column), ABSENT, np.int32)
    return np.asarray(pc.list_value_length(column).fill_null(ABSENT), np.int32)


def as_matrix(column: pa.Array, fits: np.ndarray, length: int) -> np.ndarray:
    """(rows, length), with NaN in the rows whose list `fits` says is not of that length."""
    if not fits.any():
        return np.full((len(column), length), np.nan, np.float32)
    flat = (column if fits.all() else column.filter(fits)).flatten()
    is_narrow = flat.type in (pa.float32(), pa.float16(), pa.int8(), pa.uint8())
    rows = np.asarray(flat.cast(pa.float32() if is_narrow else pa.float64(), safe=False)).reshape(-1, length)
    if fits.all():
        return rows
    matrix = np.full((len(column), length), np.nan, rows.dtype)
    matrix[fits] = rows
    return matrix
