"""Arrow tables as a source: one in memory, or the rows that were copied out of a database."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.readers.formats.source import Chunk, EmptyFile, Loader, Source, Wanted, chunk_rows
from shoal.readers.names import Names, listed


def rows_in_chunk(schema: pa.Schema) -> int:
    return chunk_rows(len(schema), has_lists=any(pa.types.is_nested(field.type) for field in schema))


def open_table(table: pa.Table, name: str, has_header: bool) -> Source:
    """Its rows count from 0, as `iloc` does."""
    if not len(table):
        raise EmptyFile(name)

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        chosen = table.select(wanted.columns)
        for part in slices(len(table), rows_in_chunk(chosen.schema)):
            yield partial(Chunk, chosen[part], range(part.start, part.stop))

    return Source(name, "row", table.column_names, loaders, has_header=has_header)


def write_copy(batches: Iterable[pa.RecordBatch], names: list[str], path: Path) -> None:
    """Each batch is a stream of its own, since a SQLite column may change its type."""
    with pa.OSFile(str(path), "wb") as file:
        for batch in filter(len, batches):
            with pa.ipc.new_stream(file, (named := batch.rename_columns(names)).schema) as writer:
                writer.write_batch(named)


def _copied_tables(path: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()


def open_copy(path: Path, name: str) -> Source:
    if (first := next(_copied_tables(path), None)) is None:
        raise EmptyFile(name)

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        row = 1
        for table in _copied_tables(path):
            yield partial(Chunk, table.select(wanted.columns), range(row, row + len(table)))
            row += len(table)

    return Source(name, "row", first.column_names, loaders)


def choose_table(tables: list[str], asked: str | None, database: str) -> str:
    if asked is None and len(tables) != 1:
        raise InputError(f"give --table or --query for {database}, which holds {listed(tables, 20) or 'no tables'}")
    return Names(tables, database, "table").find(asked or tables[0])
