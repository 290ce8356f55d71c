"""Some runs apart from their database, so that a Python caller can query them while holding no file."""

import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.duckdb_file import new_connection
from shoal.schemas.tables import TABLES
from shoal.store.loading import insert_command
from shoal.store.migrations import NO_FORMAT, upgrade
from shoal.store.saving import Unsaved

Copy = dict[str, pa.Table]

_OF_EARLIER_FITS = ("runs", "clusters", "models", "model_arrays")  # What a report needs of the fit before.


def copy_runs(connection: Connection, run_ids: list[int]) -> Copy:
    own = ", ".join(map(str, run_ids))
    earlier = connection.execute(f"SELECT based_on FROM runs WHERE run_id IN ({own}) AND based_on NOTNULL").fetchall()
    related = ", ".join([own, *(str(run_id) for (run_id,) in earlier)])
    queries = {
        name: f"FROM {name} WHERE run_id IN ({related if name in _OF_EARLIER_FITS else own})"
        for name, table in TABLES.items()
        if "run_id" in table.columns and name not in ("labels", "shoal_files")
    }
    queries["cluster_names"] = f"FROM cluster_names SEMI JOIN (FROM runs WHERE run_id IN ({own})) USING (numbering)"
    return {name: connection.sql(query).to_arrow_table() for name, query in queries.items()}


def database_in_memory(parts: list[Copy | Unsaved]) -> Connection:
    connection = new_connection(temp_directory="")
    upgrade(connection, NO_FORMAT)
    for part in parts:
        if isinstance(part, Unsaved):
            _insert_unsaved(connection, part)
            continue
        for name, rows in part.items():
            connection.from_arrow(rows).query("copied", f"INSERT INTO {name} BY NAME FROM copied")
    return connection


def _insert_unsaved(connection: Connection, command: Unsaved) -> None:
    def batches_of(name: str) -> list[pa.RecordBatch]:
        return [batch for table in command.tables[name] for batch in table.to_batches()]

    insert_command(connection, batches_of, command.tables.keys() - {"runs"}, command.fits, command.steps)
