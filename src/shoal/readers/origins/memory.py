"""A table that a Python caller holds."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from shoal.addresses import IN_MEMORY
from shoal.errors import InputError
from shoal.readers.formats.inputs import Input, refuse_format_options
from shoal.readers.formats.source import Source, require_width
from shoal.readers.formats.tables import open_table
from shoal.readers.names import distinct_names
from shoal.schemas.reading import ReadOptions


class Table(NamedTuple):
    rows: pa.Table
    has_header: bool = True


def _column(cells: pd.Series | pd.Index) -> pa.Array:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = pd.PeriodIndex(cells).to_timestamp()
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "f":
        return pa.array(cells.to_numpy())  # NaN need not become null, which takes a pass.
    try:
        return pa.array(cells.to_numpy() if isinstance(cells.dtype, pd.SparseDtype) else cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Cells of several types, which are then read as a CSV file's are.
        return pa.array(cells.astype("str"))


def _heading(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _from_pandas(frame: pd.DataFrame) -> Table:
    """An index is read as columns, unless it has no name and only numbers the rows."""
    require_width(IN_MEMORY, frame.shape[1])
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [
        ("index" if level.name is None else level.name, level)
        for level in levels
        if not (level.name in frame.columns or (level.name is None and pd.api.types.is_integer_dtype(level)))
    ]
    columns += frame.items()
    return Table(pa.table([_column(cells) for _, cells in columns], [_heading(name) for name, _ in columns]))


def as_table(data: Any) -> Table:
    if isinstance(data, np.ndarray) and data.ndim <= 2:
        frame = pd.DataFrame(data, copy=False)
        if data.dtype.names is None:
            frame.columns = [f"column_{place + 1}" for place in range(frame.shape[1])]
        return _from_pandas(frame)._replace(has_header=data.dtype.names is not None)
    if hasattr(type(data), "to_frame"):  # A series
        data = data.to_frame()
    elif hasattr(data, "collect_schema") and hasattr(data, "collect"):  # A lazy frame of Polars
        data = data.collect()
    if not hasattr(data, "__arrow_c_stream__"):
        what = f"an array of shape {data.shape}" if isinstance(data, np.ndarray) else f"a {type(data).__name__}"
        raise InputError(f"the input is {what}: give a pandas, Polars or Arrow table, a 2-D array, or a path")
    rows = _from_pandas(data).rows if isinstance(data, pd.DataFrame) else pa.table(data)
    return Table(rows.rename_columns(distinct_names(rows.column_names)))


class TableInput(Input):
    def __init__(self, options: ReadOptions, table: Table) -> None:
        refuse_format_options(options, "table", IN_MEMORY)
        super().__init__(options, [Path(IN_MEMORY)])
        self._table = table

    def open(self, path: Path, scratch: Path, prefix: str) -> Source:
        return open_table(self._table.rows, IN_MEMORY, self._table.has_header)

    def digests_of(self, path: Path) -> list[str]:
        hasher = xxhash.xxh3_128()
        sink = pa.PythonFile(SimpleNamespace(write=hasher.update, closed=False), mode="w")
        with pa.ipc.new_stream(sink, self._table.rows.schema) as writer:
            writer.write_table(self._table.rows)
        return [hasher.hexdigest()]
