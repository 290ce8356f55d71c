"""A PostgreSQL table or query, streamed to a local copy in one read-only transaction."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
from adbc_driver_postgresql import dbapi

from shoal.addresses import hide_passwords, typed_passwords
from shoal.duckdb_file import quoted
from shoal.errors import InputError
from shoal.network import PassingFault, with_retries
from shoal.readers.formats.inputs import Input, refuse_format_options
from shoal.readers.formats.source import Source, require_width
from shoal.readers.formats.tables import choose_table, open_copy, write_copy
from shoal.readers.names import distinct_names
from shoal.schemas.reading import ReadOptions

# Without the second, a large table is read from wherever another scan has got to.
_SETTINGS = ["SET TRANSACTION READ ONLY", "SET LOCAL synchronize_seqscans = off"]
_TABLES = """SELECT n.nspname::text, c.relname::text, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2"""
# For the types that the driver has no plain Arrow type for. Any other such is read as text.
_CONVERSIONS = {
    "interval": "extract(epoch FROM {})::float8",
    "money": "{}::numeric::float8",
    "_numeric": "{}::float8[]",
    "vector": "{}::real[]",
    "halfvec": "{}::real[]",
}
# The server's own errors, which start with a severity in its language, say that it has heard and refused, save these.
_SEVERITY = r"\w+:  (?=\S)"
_REFUSAL = re.compile(rf"{_SEVERITY}|fe_sendauth|invalid |certificate|does not support SSL|\bURI\b")
_PASSING = re.compile(
    r"system is|too many (clients|connections)|connection slots|terminating connection|conflict with recovery"
)


def _with_login(address: str) -> str:
    """As libpq takes it. Of a repeated setting it keeps the last."""
    place, _, given = address.partition("://")[2].partition("?")
    first = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10"), "fallback_application_name": "shoal"}
    first |= {"keepalives_idle": "60"}
    settings = [f"{name}={quote(value, safe='')}" for name, value in (first | typed_passwords(address)).items()]
    return f"postgresql://{place}?{'&'.join(filter(None, [*settings, given]))}"


@contextmanager
def _sorting_faults(address: str) -> Iterator[None]:
    try:
        yield
    except (dbapi.Error, OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None) is not None or isinstance(error, MemoryError):  # This machine's.
            raise
        text = re.sub(r"^\w+: |\[libpq\] ", "", hide_passwords(str(error).strip().partition("\n")[0]))
        if _PASSING.search(text) or not _REFUSAL.search(text):
            raise PassingFault(text) from None
        raise InputError(f"cannot read {address}: {re.split(_SEVERITY, text)[-1]}") from None


def _select(cursor: dbapi.Cursor, options: ReadOptions) -> tuple[str, str]:
    """The SELECT to run, and what to call its rows."""
    if options.query is not None:
        return re.sub(r"[;\s]+$", "", options.query), "the query"
    cursor.execute(_TABLES)
    found = cursor.fetchall()
    tables = {name if is_visible else f"{schema}.{name}": (schema, name) for schema, name, is_visible in found}
    in_full = {".".join(parts): short for short, parts in tables.items()}
    table = choose_table(list(tables), in_full.get(options.table or "", options.table), options.input)
    return f"SELECT * FROM {'.'.join(map(quoted, tables[table]))}", table


def _converted(field: pa.Field, alias: str) -> str:
    kind = (field.metadata or {}).get(b"POSTGRESQL:type", b"").decode()
    is_plain = not isinstance(getattr(field.type, "value_type", field.type), pa.BaseExtensionType)
    return _CONVERSIONS.get(kind, "{}" if is_plain else "{}::text").format(alias)


def _copy_rows(options: ReadOptions, copy: Path) -> str:
    with (
        _sorting_faults(options.input),
        dbapi.connect(_with_login(options.input)) as connection,
        connection.cursor() as cursor,
    ):
        for setting in _SETTINGS:
            cursor.execute(setting)
        select, name = _select(cursor, options)
        if not (schema := cursor.adbc_execute_schema(select)):
            raise InputError("--query must be one SELECT")
        require_width(name, len(schema))
        aliases = [f"c{place}" for place in range(len(schema))]
        columns = ", ".join(map(_converted, schema, aliases))
        cursor.execute(f"SELECT {columns} FROM ({select}\n) AS rows({', '.join(aliases)})")
        write_copy(cursor.fetch_record_batch(), distinct_names(schema.names), copy)
    return name


class QueryRows(Input):
    def __init__(self, options: ReadOptions, folder: Path) -> None:
        refuse_format_options(options, "database", options.input)
        self._copy = folder / "rows"
        name = with_retries(partial(_copy_rows, options, self._copy), options.input)
        super().__init__(options, [Path(name.replace("/", " "))])

    def open(self, path: Path, scratch: Path, prefix: str) -> Source:
        return open_copy(self._copy, path.name)

    def digests_of(self, path: Path) -> list[str]:
        return super().digests_of(self._copy)
