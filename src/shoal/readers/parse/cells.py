"""Single cells: what kind of thing each holds, and its text."""

from enum import IntEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.readers.parse.dates import CLOCK_PATTERN, DATE_PATTERN
from shoal.readers.parse.numbers import is_missing, is_number, matches


class Cell(IntEnum):
    EMPTY = 0
    NUMBER = 1
    DATE = 2
    CLOCK = 3
    TEXT = 4
    OTHER = 5


def cell_kinds(text: pa.Array) -> np.ndarray:
    """The `Cell` of each string."""
    encoded = pc.dictionary_encode(pc.utf8_trim_whitespace(text.fill_null("")))
    distinct = encoded.dictionary
    tests = [
        is_missing(distinct),
        is_number(distinct),
        matches(distinct, CLOCK_PATTERN),
        matches(distinct, DATE_PATTERN),
    ]
    kinds = np.select(tests, [Cell.EMPTY, Cell.NUMBER, Cell.CLOCK, Cell.DATE], Cell.TEXT)
    return kinds[encoded.indices.to_numpy()]


def commonest_kinds(kinds: np.ndarray) -> np.ndarray:
    """The usual kind in each column of a (rows, columns) grid, empty cells aside."""
    counts = np.stack([(kinds == kind).sum(axis=0) for kind in Cell])
    counts[Cell.EMPTY] = 0
    return counts.argmax(axis=0)


def is_text(column: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type))


def kind_of_type(stored: pa.DataType) -> Cell:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return Cell.NUMBER
    if types.is_timestamp(stored) or types.is_date(stored):
        return Cell.DATE
    if types.is_time(stored) or types.is_duration(stored):
        return Cell.CLOCK
    if types.is_null(stored):
        return Cell.EMPTY
    written = types.is_string(stored) or types.is_boolean(stored)
    return Cell.TEXT if written else Cell.OTHER


def plain(column: pa.ChunkedArray) -> pa.Array:
    """One array, without the encodings that only change how it is stored."""
    if pa.types.is_dictionary(column.type):
        if pa.types.is_string_view(column.type.value_type):  # Polars' categories, which Arrow cannot look up.
            column = column.cast(pa.dictionary(column.type.index_type, pa.string()))
        column = column.cast(column.type.value_type)
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.string())
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(array.type, pa.UuidType):
        return pa.array([key and str(key) for key in array.to_pylist()], pa.string())
    return array


def as_text(column: pa.Array) -> pa.Array:
    if zone := getattr(column.type, "tz", None):  # Arrow would look it up in a database that some systems lack.
        instants = pd.DatetimeIndex(np.asarray(column.cast(pa.timestamp(column.type.unit))), tz="UTC")
        local, offsets = instants.tz_convert(zone).tz_localize(None), instants.tz_convert(zone).strftime("%z")
        return pc.binary_join_element_wise(pa.array(local).cast(pa.string()), pa.array(offsets, pa.string()), "")
    return column.cast(pa.string())


def as_typed(column: pa.Array) -> pa.Array:
    """Keys as text: 007 stays 007 and NA stays NA. Only a blank is null."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # Spreadsheets hold long whole numbers as floats, which would print as 1.2e+11.
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))).as_py():
            column = column.cast(pa.int64(), safe=False)
    text = pc.utf8_trim_whitespace(as_text(column))
    return pc.if_else(pc.equal(text, ""), None, text)
