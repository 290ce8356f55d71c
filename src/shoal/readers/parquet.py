"""Parquet files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from shoal.readers.names import distinct_names
from shoal.readers.source import Chunk, Loader, Source, Wanted, chunk_rows

_PANDAS_INDEX = "__index_level_0__"


def open_parquet(path: Path, name: str | None = None) -> Source:
    stored = pq.read_schema(path).names
    shown = distinct_names("index" if column == _PANDAS_INDEX else column for column in stored)
    stored_as = dict(zip(shown, stored, strict=True))

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        row, columns = 1, [stored_as[column] for column in wanted.columns]
        # With a buffer and no read-ahead, a file that is one huge row group streams too.
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(min(chunk_rows(len(columns)), 250_000), columns=columns):
                table = pa.table(batch).select(columns).rename_columns(wanted.columns)
                yield partial(Chunk, table, range(row, row + len(table)))
                row += len(table)

    return Source(name or path.name, "row", shown, loaders)
