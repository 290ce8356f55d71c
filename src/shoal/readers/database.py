"""DuckDB as a source. The rows are copied out at once, because an open reader blocks every writer."""

import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq

from shoal.duckdb_file import is_duckdb_file
from shoal.errors import InputError
from shoal.readers.names import Names, distinct_names, listed
from shoal.readers.parquet import open_parquet
from shoal.readers.source import Source, blaming, chunk_rows, first_line
from shoal.schemas.reading import ReadOptions

LOCK_WAIT_SECONDS = 5.0
MEMORY_LIMIT = "400MB"


def connect(database: str, scratch: Path, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """A connection that spills to `scratch`, and reaches no other file and no host."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "temp_directory": tempfile.mkdtemp(dir=scratch),
        "memory_limit": MEMORY_LIMIT,
    }
    connection = duckdb.connect(database, read_only=read_only, config=config)
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    connection.execute("SET enable_external_access = false")
    return connection


def _wait_to_connect(path: Path, scratch: Path) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            return connect(str(path.resolve()), scratch, read_only=True)
        except duckdb.IOException as error:
            _, locked, holder = str(error).partition("Conflicting lock is held in ")
            if not locked:
                raise
            if time.monotonic() > deadline:
                holder = holder.partition(". ")[0]
                raise InputError(f"{path.name} is open for writing in {holder}: close it there") from None
            time.sleep(0.1)


def _select(connection: duckdb.DuckDBPyConnection, file: str, options: ReadOptions) -> tuple[str, str]:
    """The SELECT to run, and what to call its rows."""
    if options.query is not None:
        statements = connection.extract_statements(options.query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be one SELECT")
        return options.query, f"the query on {file}"
    found = connection.execute(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_catalog = current_database() ORDER BY ALL"
    ).fetchall()
    tables = {name if schema == "main" else f"{schema}.{name}": (schema, name) for schema, name in found}
    if options.table is None and len(tables) != 1:
        raise InputError(f"give --table or --query for {file}, which holds {listed(tables, 20) or 'no tables'}")
    table = Names(list(tables), file, "table").find((options.table or next(iter(tables))).removeprefix("main."))
    quoted = ".".join('"' + part.replace('"', '""') + '"' for part in tables[table])
    return f"SELECT * FROM {quoted}", f"{table} in {file}"


def open_database(path: Path, options: ReadOptions, scratch: Path) -> Source:
    if not is_duckdb_file(path):
        raise InputError(f"{path.name} is not a DuckDB file")
    copy = Path(tempfile.mkdtemp(dir=scratch)) / "rows.parquet"
    with blaming(path.name, duckdb.Error), _wait_to_connect(path, scratch) as connection:
        try:
            select, name = _select(connection, path.name, options)
            result = connection.sql(select)
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException) as error:
            raise InputError(f"the query on {path.name} failed: {first_line(error)}") from error
        names = distinct_names(result.columns)
        if "INTERVAL" in (types := list(map(str, result.types))):  # Parquet has no such type.
            columns = [f"epoch(#{at})" if kind == "INTERVAL" else f"#{at}" for at, kind in enumerate(types, 1)]
            result = result.project(", ".join(columns))
        batches: Any = result.to_arrow_reader(chunk_rows(len(names)))
        schema = batches.schema.empty_table().rename_columns(names).schema
        with pq.ParquetWriter(copy, schema, compression="none", use_dictionary=False) as writer:
            for batch in batches:
                writer.write_batch(batch.rename_columns(names))
    return open_parquet(copy, name)
