"""Models in the database: JSON in `models`, and their arrays in `model_arrays`."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection as Connection

from shoal.engine.codec import Encoded, decode
from shoal.errors import InputError
from shoal.kinds.job_model import JobModel
from shoal.store.job_models import read_job_model
from shoal.store.matching import Numbering
from shoal.store.migrations.format_1_models import convert_model, is_format_1

# Candidates and fits that were rolled back have used numbers too, and may have been pruned.
_UNUSED = """SELECT numbering, max(next_number) AS unused FROM (
    SELECT numbering, next_number FROM models JOIN runs USING (run_id)
    UNION ALL SELECT numbering, cluster + 1 FROM shoal_clusters) GROUP BY numbering"""


class StoredModel(NamedTuple):
    run_id: int
    source: str
    encoded: Encoded
    digest: str
    numbers: np.ndarray
    next_number: int  # The lowest that no fit in its numbering has used.
    numbering: int
    n_items: int

    def load(self) -> JobModel:
        if self.encoded.digest() != self.digest:
            raise InputError(f"the stored model of run {self.run_id} is damaged: fit the job again")
        tree = json.loads(self.encoded.tree)
        buffers = [bytearray(buffer) for buffer in self.encoded.buffers]
        # Only a writer upgrades the file, so a reader may still meet format 1.
        return read_job_model(convert_model(tree, buffers) if is_format_1(tree) else decode(tree, buffers))


def _read_models(connection: Connection, runs: str, values: list[Any]) -> dict[str | None, StoredModel]:
    """The models of the query `runs`, by group."""
    arrays = defaultdict(list)
    query = f"SELECT run_id, bytes FROM model_arrays JOIN ({runs}) USING (run_id) ORDER BY 1, position"
    for run_id, data in connection.execute(query, values).fetchall():
        arrays[run_id].append(memoryview(data or b""))
    query = f"""SELECT group_key, run_id, source, model, digest, numbers, unused, numbering, n_items
        FROM models JOIN ({runs}) USING (run_id) JOIN ({_UNUSED}) USING (numbering)
        WHERE numbers IS NOT NULL AND next_number IS NOT NULL"""
    return {
        key: StoredModel(run_id, source, Encoded(tree, arrays[run_id]), digest, np.array(numbers, int), *rest)
        for key, run_id, source, tree, digest, numbers, *rest in connection.execute(query, values).fetchall()
    }


def latest_models(connection: Connection, job: str) -> dict[str | None, StoredModel]:
    """The job's live model for each group."""
    if not (models := _read_models(connection, "FROM latest_runs WHERE job = ?", [job])):
        raise InputError(f"the stored model of the job {job!r} is missing: fit the job again")
    return models


def models_of_runs(connection: Connection, run_ids: list[int]) -> dict[str | None, StoredModel]:
    return _read_models(connection, "FROM runs WHERE run_id IN (SELECT unnest(?::BIGINT[]))", [run_ids])


def previous_models(
    connection: Connection, job: str, by: str | None, keys: list[str | None]
) -> dict[str | None, StoredModel]:
    """Each of these groups' last live model, even if the group has been away since."""
    runs = """FROM runs SEMI JOIN (SELECT unnest(?::VARCHAR[]) AS wanted) ON group_key IS NOT DISTINCT FROM wanted
        WHERE job = ? AND group_by IS NOT DISTINCT FROM ? AND kind <> 'predict' AND status = 'live'
        QUALIFY run_id = max(run_id) OVER (PARTITION BY group_key)"""
    return _read_models(connection, runs, [keys, job, by])


def model_row(run_id: int, model: Encoded, numbering: Numbering) -> dict[str, Any]:
    numbers = {"numbers": numbering.numbers.tolist(), "next_number": numbering.next_number}
    return {"run_id": run_id, "model": model.tree, "digest": model.digest()} | numbers


def array_rows(run_id: int, model: Encoded) -> list[dict[str, Any]]:
    return [{"run_id": run_id, "position": place, "bytes": data} for place, data in enumerate(model.buffers)]
