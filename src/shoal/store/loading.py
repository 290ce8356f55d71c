"""Moves waiting runs into the database, oldest first, each command in one transaction."""

import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.methods.registry import METHODS
from shoal.numerics.threads import in_threads
from shoal.schemas.arrow import arrow_schema, from_rows
from shoal.schemas.results import check_table
from shoal.store.codec import encode, read_value
from shoal.store.database import transaction
from shoal.store.export import export_latest
from shoal.store.models import array_rows, latest_models, model_row
from shoal.store.numbering import trace_lineage
from shoal.store.saving import DamagedRunError, read_batches, read_manifest
from shoal.store.waiting import waiting_folders

log = logging.getLogger("shoal")


def load_waiting(connection: Connection, db: Path) -> None:
    """The caller's write connection is what keeps other loaders out."""
    connection.execute("SET memory_limit = '600MB'")  # Inserts stream; more would only be held, not used.
    while folders := waiting_folders(db):
        folder = folders[0]
        try:
            command_id = folder.name.rsplit("-", 1)[1]
            # A kill between the commit and the removal leaves a folder that is already loaded.
            if not connection.execute("FROM runs WHERE command_id = ? LIMIT 1", [command_id]).fetchall():
                manifest = read_manifest(folder)
                with transaction(connection):
                    _load(connection, folder, manifest)
                if manifest["export"]:
                    export_latest(connection, Path(manifest["export"]))
            shutil.rmtree(folder)
        except DamagedRunError as error:
            aside = folder.rename(folder.with_name(f"{db.name}.damaged-{command_id}"))
            log.warning("%s and cannot be loaded; it is now %s. Run that job again.", error, aside.name)
    connection.execute("RESET memory_limit")


def _insert(connection: Connection, name: str, batches: Iterable[pa.RecordBatch]) -> None:
    connection.from_arrow(pa.RecordBatchReader.from_batches(arrow_schema(name), batches)).insert_into(name)


def _renumber(batches: Iterable[pa.RecordBatch], first_id: int, numbers: list[np.ndarray]) -> Iterator[pa.RecordBatch]:
    starts = np.cumsum([0, *map(len, numbers)])
    lookup = pa.array(np.concatenate(numbers), pa.int32())
    for batch in batches:
        runs = batch["run_id"].to_numpy()
        batch = batch.set_column(0, "run_id", pa.array(runs + first_id))
        if (place := batch.schema.get_field_index("cluster")) >= 0:
            labels = batch["cluster"].fill_null(-1).to_numpy()
            batch = batch.set_column(place, "cluster", lookup.take(pa.array(starts[runs] + labels, mask=labels < 0)))
        yield batch


def _number_fits(
    connection: Connection, runs: list[dict[str, Any]], fits: list[Any], rows: dict[str, list[Any]]
) -> list[np.ndarray]:
    """Each run's lasting numbers. Adds the rows that record them, and completes `runs`."""
    stored = {} if runs[0]["kind"] == "predict" else latest_models(connection, runs[0]["job"])
    previous = {key: model for key, model in stored.items() if model.group_by == runs[0]["group_by"]}

    def trace(index: int) -> Any:
        fit = fits[index]
        if "model" not in fit:
            return None
        encoded = encode(fit["model"])
        before = previous.get(runs[index]["group_key"])
        return encoded, trace_lineage(before, fit["model"], encoded.digest(), fit["probe"])

    numbers = []
    for run, fit, traced in zip(runs, fits, in_threads(trace, range(len(runs))), strict=True):
        if traced is None:  # A prediction uses its model's numbers, and a failed group has none.
            numbers.append(fit["numbers"])
            continue
        encoded, (numbering, run["based_on"], note) = traced
        numbers.append(numbering.numbers)
        run["notes"] += [note] if note else []
        rows["models"].append(model_row(run["run_id"], encoded, numbering))
        rows["model_arrays"] += array_rows(run["run_id"], encoded)
        rows["cluster_changes"] += [{"run_id": run["run_id"], **change._asdict()} for change in numbering.changes]
    return numbers


def _load(connection: Connection, folder: Path, manifest: dict[str, Any]) -> None:
    started = time.perf_counter()
    [(first_id,)] = connection.execute("SELECT coalesce(max(run_id), 0) + 1 FROM runs").fetchall()
    runs = [run for batch in read_batches(folder, "runs") for run in batch.to_pylist()]
    for run in runs:
        run["run_id"] += first_id
    for method in {run["method"] for run in runs} & METHODS.keys():
        METHODS[method].load()
    rows: dict[str, list[Any]] = {"runs": runs, "models": [], "model_arrays": [], "cluster_changes": []}
    numbers = _number_fits(connection, runs, read_value(folder / "fits"), rows)
    for name in manifest["tables"]:
        _insert(connection, name, _renumber(read_batches(folder, name), first_id, numbers))
    steps = [*manifest["steps"], ["persist", False, time.perf_counter() - started]]
    rows["run_steps"] = [
        {"run_id": run["run_id"], "position": position, "step": step, "cached": cached, "seconds": seconds}
        for run in runs
        for position, (step, cached, seconds) in enumerate(steps)
    ]
    for name, table in rows.items():
        _insert(connection, name, check_table(name, from_rows(name, table)).to_batches())
