"""Models in the database: JSON in `models`, and their arrays in `model_arrays`."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError
from shoal.methods.job_model import JobModel
from shoal.methods.registry import METHODS
from shoal.numerics.matching import Numbering
from shoal.store.codec import Encoded, decode


class StoredModel(NamedTuple):
    run_id: int
    group_by: str | None
    source: str
    method: str
    encoded: Encoded
    digest: str
    numbers: np.ndarray
    next_number: int

    def load(self) -> JobModel:
        if self.encoded.digest() != self.digest:
            raise InputError(f"the stored model of run {self.run_id} is damaged: fit the job again")
        METHODS[self.method].load()
        buffers = [bytearray(buffer) for buffer in self.encoded.buffers]
        model: JobModel = decode(json.loads(self.encoded.tree), buffers)
        return model


def latest_models(connection: Connection, job: str) -> dict[str | None, StoredModel]:
    """The job's newest model for each group."""
    arrays = defaultdict(list)
    query = "SELECT run_id, bytes FROM model_arrays JOIN latest_runs USING (run_id) WHERE job = ? ORDER BY 1, position"
    for run_id, data in connection.execute(query, [job]).fetchall():
        arrays[run_id].append(memoryview(data))
    query = """SELECT group_key, run_id, group_by, source, method, model, digest, numbers, next_number
        FROM models JOIN latest_runs USING (run_id) WHERE job = ? ORDER BY run_id"""
    return {
        key: StoredModel(
            run_id, by, source, method, Encoded(tree, arrays[run_id]), digest, np.array(numbers, int), unused
        )
        for key, run_id, by, source, method, tree, digest, numbers, unused in connection.execute(
            query, [job]
        ).fetchall()
    }


def model_row(run_id: int, model: Encoded, numbering: Numbering) -> dict[str, Any]:
    numbers = {"numbers": numbering.numbers.tolist(), "next_number": numbering.next_number}
    return {"run_id": run_id, "model": model.tree, "digest": model.digest()} | numbers


def array_rows(run_id: int, model: Encoded) -> list[dict[str, Any]]:
    return [{"run_id": run_id, "position": place, "bytes": data} for place, data in enumerate(model.buffers)]
