"""Parquet files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shoal.readers.formats import source
from shoal.readers.formats.source import Chunk, Loader, Source, Span, Wanted, chunk_rows
from shoal.readers.names import distinct_names

_PANDAS_INDEX = "__index_level_0__"


def open_parquet(path: Path) -> Source:
    schema = pq.read_schema(path)
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    # pandas saves an evenly spaced index as its ends alone. One that only numbers the rows says nothing.
    ranges = {
        str(index["name"] or _PANDAS_INDEX): index
        for index in indexes
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1))
    }
    rows = pq.read_metadata(path).num_rows if ranges else 0
    ranges = {  # Other tools pass the entry on unchanged when they filter or join.
        name: index
        for name, index in ranges.items()
        if name not in schema.names and len(range(index["start"], index["stop"], index["step"])) == rows
    }
    stored = [*ranges, *sorted(schema.names, key=lambda name: name not in indexes)]
    shown = distinct_names("index" if column == _PANDAS_INDEX else column for column in stored)
    stored_as = dict(zip(shown, stored, strict=True))
    nested = {field.name for field in schema if pa.types.is_nested(field.type)}

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        row, groups = (wanted.span.first_line, wanted.span.pieces) if wanted.span else (1, None)
        columns = [stored_as[column] for column in wanted.columns]
        # With a buffer and no read-ahead, a file that is one huge row group streams too.
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            present = [column for column in columns if column not in ranges] or schema.names[:1]
            size = chunk_rows(len(columns), has_lists=not nested.isdisjoint(columns))
            for batch in file.iter_batches(size, groups, present, use_threads=False):
                table = pa.table(batch)
                for name, index in ranges.items():
                    places = np.arange(row - 1, row - 1 + len(batch))
                    table = table.append_column(name, pa.array(index["start"] + index["step"] * places))
                table = table.select(columns).rename_columns(wanted.columns)
                yield partial(Chunk, table, range(row, row + len(table)))
                row += len(table)

    return Source(path.name, "row", shown, loaders, spans=partial(_spans, path))


def _spans(path: Path) -> list[Span]:
    metadata, spans, row, size = pq.read_metadata(path), [], 1, source.SPAN_BYTES
    for index in range(metadata.num_row_groups):
        if size >= source.SPAN_BYTES:
            spans.append(Span([], row))
            size = 0
        spans[-1].pieces.append(index)
        row, size = row + metadata.row_group(index).num_rows, size + metadata.row_group(index).total_byte_size
    return spans
