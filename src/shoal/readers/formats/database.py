"""DuckDB as a source. The rows are copied out at once, because an open reader blocks every writer."""

import tempfile
from pathlib import Path

import duckdb

from shoal.duckdb_file import THREAD_BYTES, attach, is_duckdb_file, new_connection, quoted
from shoal.engine.threads import thread_count
from shoal.errors import DatabaseLockedError, InputError
from shoal.readers.formats.source import Source, blaming, chunk_rows, first_line
from shoal.readers.formats.tables import choose_table, open_copy, write_copy
from shoal.readers.names import distinct_names
from shoal.schemas.reading import ReadOptions

LOCK_WAIT_SECONDS = 5.0
MEMORY_BYTES = 400_000_000
COLUMN_BYTES = 1 << 20  # What one thread holds of each column that it scans: a few of the file's blocks.


def connect(database: str, scratch: Path) -> duckdb.DuckDBPyConnection:
    """A connection to ":memory:", or to a file for reading. It spills to `scratch`, and reaches nothing else."""
    connection = new_connection(temp_directory=tempfile.mkdtemp(dir=scratch), memory_limit=f"{MEMORY_BYTES}B")
    try:
        if database != ":memory:":
            attach(connection, Path(database), "READ_ONLY", LOCK_WAIT_SECONDS)
    except DatabaseLockedError as error:
        raise InputError(f"{error}, which has it open for writing: close it there") from None
    connection.execute("SET TimeZone = 'UTC'; SET enable_external_access = false")
    return connection


def _make_room(connection: duckdb.DuckDBPyConnection, columns: int) -> None:
    """Memory grows with the width alone, and only once a single thread needs more."""
    per_thread = THREAD_BYTES + columns * COLUMN_BYTES
    threads = max(1, min(thread_count(), MEMORY_BYTES // per_thread))
    connection.execute(f"SET threads = {threads}; SET memory_limit = '{max(MEMORY_BYTES, per_thread)}B'")


def _widest_table(connection: duckdb.DuckDBPyConnection) -> int:
    [(columns,)] = connection.execute("SELECT coalesce(max(column_count), 0) FROM duckdb_tables()").fetchall()
    return int(columns)


def _select(connection: duckdb.DuckDBPyConnection, file: str, options: ReadOptions) -> tuple[str, str]:
    """The SELECT to run, and what to call its rows."""
    if options.query is not None:
        statements = connection.extract_statements(options.query)
        kinds = [statement.type for statement in statements]
        if kinds == [duckdb.StatementType.MULTI]:  # It holds a PIVOT. As a subquery it can be nothing but a query.
            return f"FROM ({statements[0].query.rstrip().rstrip(';')}\n)", f"the query on {file}"
        if kinds != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be one SELECT")
        return options.query, f"the query on {file}"
    found = connection.execute(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_catalog = current_database() ORDER BY ALL"
    ).fetchall()
    tables = {name if schema == "main" else f"{schema}.{name}": (schema, name) for schema, name in found}
    table = choose_table(list(tables), options.table and options.table.removeprefix("main."), file)
    return f"SELECT * FROM {'.'.join(map(quoted, tables[table]))}", f"{table} in {file}"


def open_database(path: Path, options: ReadOptions, scratch: Path) -> Source:
    if not is_duckdb_file(path):
        raise InputError(f"{path.name} is neither a DuckDB file nor a SQLite file")
    copy = Path(tempfile.mkdtemp(dir=scratch)) / "rows"
    with blaming(path.name, duckdb.Error), connect(str(path.absolute()), scratch) as connection:
        try:
            select, name = _select(connection, path.name, options)
            result = connection.sql(select)
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException) as error:
            raise InputError(f"the query on {path.name} failed: {first_line(error)}") from error
        names = distinct_names(result.columns)
        # A query or a view may scan more columns than it gives.
        _make_room(connection, max(len(names), _widest_table(connection)))
        if "INTERVAL" in (types := list(map(str, result.types))):  # As seconds.
            columns = [f"epoch(#{at})" if kind == "INTERVAL" else f"#{at}" for at, kind in enumerate(types, 1)]
            result = result.project(", ".join(columns))
        has_lists = any(kind.id in ("list", "array") for kind in result.types)
        write_copy(result.to_arrow_reader(chunk_rows(len(names), has_lists)), names, copy)
    return open_copy(copy, name)
