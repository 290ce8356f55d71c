"""Inserts one saved command's rows, under their run ids and lasting cluster numbers."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.engine.codec import decode, encode, read_parts
from shoal.engine.threads import in_threads
from shoal.schemas.arrow import from_rows
from shoal.schemas.results import check_table
from shoal.store.job_models import read_job_model, read_probe
from shoal.store.migrations.format_1_models import convert_fits
from shoal.store.migrations.to_format_2 import fill_note_topics
from shoal.store.models import array_rows, model_row, previous_models
from shoal.store.numbering import trace_lineage
from shoal.store.saving import Manifest, read_batches


def _insert(connection: Connection, name: str, batches: Iterable[pa.RecordBatch]) -> None:
    """By name, since a run of an earlier format has fewer columns, and an upgraded table another order."""
    rest = iter(batches)
    if (first := next(rest, None)) is None:
        return
    failures = []

    def stream() -> Iterator[pa.RecordBatch]:
        try:
            yield from chain([first], rest)
        except BaseException as error:  # DuckDB would report a disk's fault, or a signal, as invalid input.
            failures.append(error)
            raise

    connection.register("saved_rows", pa.RecordBatchReader.from_batches(first.schema, stream()))
    try:
        connection.execute(f"INSERT INTO {name} BY NAME FROM saved_rows")
    except duckdb.Error:
        if failures:
            raise failures[0] from None
        raise
    connection.unregister("saved_rows")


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
    job, by, keys = runs[0]["job"], runs[0]["group_by"], [run["group_key"] for run in runs]
    previous = {} if runs[0]["kind"] == "predict" else previous_models(connection, job, by, keys)

    def trace(index: int) -> Any:
        fit = fits[index]
        if "model" not in fit:
            return None
        encoded = encode(fit["model"])
        before = previous.get(runs[index]["group_key"])
        return encoded, trace_lineage(before, read_job_model(fit["model"]), encoded.digest(), read_probe(fit["probe"]))

    numbers = []
    for run, fit, traced in zip(runs, fits, in_threads(trace, range(len(runs))), strict=True):
        if traced is None:  # A prediction uses its model's numbers, and a failed group has none.
            numbers.append(fit["numbers"])
            continue
        encoded, (numbering, run["based_on"], note) = traced
        numbers.append(numbering.numbers)
        if note:
            run["notes"].append(note.text)
            if "note_topics" in run:  # Those of format 1 are filled in after the insert.
                run["note_topics"].append(note.topic)
        rows["models"].append(model_row(run["run_id"], encoded, numbering))
        rows["model_arrays"] += array_rows(run["run_id"], encoded)
        rows["cluster_changes"] += [{"run_id": run["run_id"], **change._asdict()} for change in numbering.changes]
    return numbers


def load_command(connection: Connection, folder: Path, manifest: Manifest) -> None:
    """Inside the caller's transaction."""
    started = time.perf_counter()
    [(first_id,)] = connection.execute("SELECT coalesce(max(run_id), 0) + 1 FROM runs").fetchall()
    runs = [run for batch in read_batches(folder, "runs") for run in batch.to_pylist()]
    for run in runs:
        run["run_id"] += first_id
    read_fits = convert_fits if manifest.format == 1 else decode
    rows: dict[str, list[Any]] = {"runs": runs, "models": [], "model_arrays": [], "cluster_changes": []}
    numbers = _number_fits(connection, runs, read_fits(*read_parts(folder / "fits")), rows)
    for name in manifest.tables:
        _insert(connection, name, _renumber(read_batches(folder, name), first_id, numbers))
    steps = [*manifest.steps, ("persist", False, time.perf_counter() - started)]
    rows["run_steps"] = [
        {"run_id": run["run_id"], "position": position, "step": step, "cached": cached, "seconds": seconds}
        for run in runs
        for position, (step, cached, seconds) in enumerate(steps)
    ]
    for name, table in rows.items():
        _insert(connection, name, check_table(name, from_rows(name, table)).to_batches())
    if manifest.format == 1:
        fill_note_topics(connection)
