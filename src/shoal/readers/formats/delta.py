"""Delta tables, read through their log: the folder also holds rows that were deleted or replaced."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from shoal.duckdb_file import quoted
from shoal.errors import InputError, require_extra
from shoal.readers.formats.source import Chunk, Loader, Source, Wanted, blaming
from shoal.readers.names import distinct_names


def open_delta(path: Path) -> Source:
    require_extra("delta", "deltalake", f"{path.name} is a Delta table, which")
    from deltalake import DeltaTable, QueryBuilder
    from deltalake.exceptions import DeltaError

    with blaming(path.name, DeltaError):
        table = DeltaTable(path.resolve())
        if remote := next((uri for uri in table.file_uris() if "://" in uri.removeprefix("file://")), None):
            raise InputError(f"the Delta table {path.name} keeps rows at {remote}, and only local files are read")
        stored = [field.name for field in table.schema().fields]
    stored_as = dict(zip(distinct_names(stored), stored, strict=True))

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        columns = ", ".join(quoted(stored_as[name]) for name in wanted.columns)
        row = 1
        with blaming(path.name, DeltaError):
            engine = QueryBuilder().register("rows", table)
            # In parallel, the rows would come in another order each time.
            engine.execute("SET datafusion.execution.target_partitions = 1").read_all()
            for batch in pa.RecordBatchReader.from_stream(engine.execute(f"SELECT {columns} FROM rows")):
                yield partial(Chunk, pa.table(batch).rename_columns(wanted.columns), range(row, row + len(batch)))
                row += len(batch)

    return Source(path.name, "row", list(stored_as), loaders)
