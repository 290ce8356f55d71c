"""Rewrites the rows of `models` and `model_arrays` from format 1."""

import json
from collections import defaultdict

import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.engine.codec import Encoded, encode
from shoal.store.migrations.format_1_models import convert_model

BATCH = 100  # Models held at a time.


def _converted(old: Encoded, digest: str) -> Encoded | None:
    """None for a damaged model. It stays as it is, and is reported when something needs it."""
    if old.digest() != digest:
        return None
    try:
        return encode(convert_model(json.loads(old.tree), old.buffers))
    except (LookupError, TypeError, ValueError):
        return None


def _convert_batch(connection: Connection, first: int, last: int) -> dict[int, Encoded]:
    arrays = defaultdict(list)
    query = "SELECT run_id, bytes FROM model_arrays WHERE run_id BETWEEN ? AND ? ORDER BY run_id, position"
    for run_id, data in connection.execute(query, [first, last]).fetchall():
        arrays[run_id].append(memoryview(data or b""))
    query = "SELECT run_id, model, digest FROM models WHERE run_id BETWEEN ? AND ?"
    rows = connection.execute(query, [first, last]).fetchall()
    converted = {run_id: _converted(Encoded(tree, arrays[run_id]), digest) for run_id, tree, digest in rows}
    return {run_id: model for run_id, model in converted.items() if model is not None}


def _replace_rows(connection: Connection, models: dict[int, Encoded]) -> None:
    trees = [{"run_id": run_id, "model": model.tree, "digest": model.digest()} for run_id, model in models.items()]
    arrays = [
        {"run_id": run_id, "position": position, "bytes": bytes(data)}
        for run_id, model in models.items()
        for position, data in enumerate(model.buffers)
    ]
    connection.register("converted_models", pa.Table.from_pylist(trees))
    connection.register("converted_arrays", pa.Table.from_pylist(arrays))
    connection.execute("""
        UPDATE models SET model = converted.model, digest = converted.digest
            FROM converted_models AS converted WHERE models.run_id = converted.run_id;
        DELETE FROM model_arrays WHERE run_id IN (SELECT run_id FROM converted_models);
        INSERT INTO model_arrays BY NAME FROM converted_arrays""")
    connection.unregister("converted_models")
    connection.unregister("converted_arrays")


def convert_model_rows(connection: Connection) -> None:
    """Inside the caller's transaction."""
    query = "SELECT DISTINCT run_id FROM models WHERE run_id IS NOT NULL ORDER BY 1"
    run_ids = [run_id for (run_id,) in connection.execute(query).fetchall()]
    for start in range(0, len(run_ids), BATCH):
        batch = run_ids[start : start + BATCH]
        if models := _convert_batch(connection, batch[0], batch[-1]):
            _replace_rows(connection, models)
