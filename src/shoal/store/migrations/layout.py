"""Makes a database's tables and views those of `schemas`: for good, or for one reader."""

from duckdb import DuckDBPyConnection as Connection

from shoal.duckdb_file import quoted
from shoal.schemas.tables import TABLES, Table, literal
from shoal.schemas.views import VIEWS, view_comments
from shoal.store.labels import ALL_LABELS
from shoal.store.migrations.to_format_2 import FILLS


def stored_columns(connection: Connection) -> dict[str, list[str]]:
    """Of each table and view in the file."""
    query = """SELECT lower(table_name), list(lower(column_name)) FROM duckdb_columns()
        WHERE database_name = current_database() AND schema_name = 'main' AND NOT internal GROUP BY 1"""
    return dict(connection.execute(query).fetchall())


def _definitions(table: Table) -> str:
    # No keys: an index triples the time of a large insert, and `validate` has checked them already.
    return ", ".join(f'"{column}" {kind}' for column, (kind, _) in table.columns.items())


def _missing(table: Table, stored: list[str]) -> dict[str, str]:
    """The SQL types of the columns that the file lacks."""
    return {column: kind for column, (kind, _) in table.columns.items() if column not in stored}


def complete_tables(connection: Connection) -> None:
    """Add the missing tables and columns, and write every comment anew."""
    stored, statements = stored_columns(connection), []
    for name, table in TABLES.items():
        if name in stored:
            for column, kind in _missing(table, stored[name]).items():
                statements.append(f'ALTER TABLE {name} ADD COLUMN "{column}" {kind}')
        else:
            statements.append(f"CREATE TABLE {name} ({_definitions(table)})")
        statements.append(f"COMMENT ON TABLE {name} IS {literal(table.comment)}")
        for column, (_, comment) in table.columns.items():
            statements.append(f'COMMENT ON COLUMN {name}."{column}" IS {literal(comment)}')
    connection.execute(";".join(statements))


def make_views(connection: Connection) -> None:
    for name, (comment, query) in VIEWS.items():
        comments = view_comments(name)
        connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}; COMMENT ON VIEW {name} IS {literal(comment)}")
        for column in connection.view(name).columns:
            connection.execute(f'COMMENT ON COLUMN {name}."{column}" IS {literal(comments[column])}')


def show_newest_layout(connection: Connection) -> None:
    """Without writing: temporary objects come before the file's own. What it lacks is empty or in `FILLS`."""
    stored = stored_columns(connection)
    [(database,)] = connection.execute("SELECT current_database()").fetchall()
    for name, table in TABLES.items():
        if name not in stored and name != "labels":
            connection.execute(f"CREATE TEMP TABLE {name} ({_definitions(table)})")
        elif name in stored and (missing := _missing(table, stored[name])):
            fills = {column: f"({FILLS.get((name, column), 'NULL')})::{kind}" for column, kind in missing.items()}
            added = ", ".join(f'{fill} AS "{column}"' for column, fill in fills.items())
            connection.execute(f"CREATE TEMP VIEW {name} AS SELECT *, {added} FROM {quoted(database)}.main.{name}")
    connection.execute(f"CREATE TEMP VIEW labels AS {ALL_LABELS}")
    for name, (_, query) in VIEWS.items():
        connection.execute(f"CREATE TEMP VIEW {name} AS {query}")
