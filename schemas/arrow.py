"""The database's tables in Arrow form. Until a run is stored, its `run_id` is its place in its command."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa

from shoal.schemas.tables import TABLES

ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "BLOB": pa.large_binary(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "DOUBLE[]": pa.list_(pa.float64()),
    "FLOAT": pa.float32(),
    "INTEGER": pa.int32(),
    "INTEGER[]": pa.list_(pa.int32()),
    "TIMESTAMP": pa.timestamp("us"),
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
}
CHUNK_ROWS = 1 << 17


@cache
def arrow_schema(name: str) -> pa.Schema:
    return pa.schema([(column, ARROW_TYPES[kind]) for column, (kind, _) in TABLES[name].columns.items()])


@lru_cache(maxsize=16)
def _long_constant(value: int | None, kind: pa.DataType) -> pa.Array:
    return pa.repeat(pa.scalar(value, kind), CHUNK_ROWS)


def constant(value: int | None, kind: pa.DataType, count: int) -> pa.Array:
    """Large blocks share one, which would otherwise be half of their assignments' memory."""
    if CHUNK_ROWS // 16 < count <= CHUNK_ROWS:
        return _long_constant(value, kind)[:count]
    return pa.repeat(pa.scalar(value, kind), count)


def from_columns(name: str, run_id: int, columns: Mapping[str, Any]) -> pa.Table:
    """Columns left out are NULL, and so is NaN."""
    count, schema = len(next(iter(columns.values()))), arrow_schema(name)
    arrays = [constant(run_id, pa.int64(), count)]
    for field in list(schema)[1:]:
        values = columns.get(field.name)
        if values is None:
            values = constant(None, field.type, count)
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, field.type, from_pandas=True)
        arrays.append(values)
    return pa.Table.from_arrays(arrays, schema=schema)


def from_rows(name: str, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), arrow_schema(name))


def in_chunks(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables, since checking or inserting one has a fixed cost. No part is cut."""
    held: list[pa.Table] = []
    rows = 0
    for part in parts:
        held.append(part)
        rows += len(part)
        if 4 * rows >= CHUNK_ROWS:
            yield pa.concat_tables(held).combine_chunks()
            held, rows = [], 0
    if rows:
        yield pa.concat_tables(held).combine_chunks()
