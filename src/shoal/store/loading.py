"""Inserts one saved command's rows, under their run ids and lasting cluster numbers."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.engine.codec import Encoded, decode, encode, read_parts
from shoal.engine.threads import in_threads
from shoal.kinds.checks import Check
from shoal.kinds.job_model import JobModel, Probe
from shoal.schemas.arrow import from_rows
from shoal.schemas.results import check_table
from shoal.store.job_models import read_job_model, read_probe
from shoal.store.labels import add_labels
from shoal.store.memory import memory_rows, recall
from shoal.store.migrations.format_1_models import convert_fits
from shoal.store.migrations.to_format_2 import fill_runs
from shoal.store.models import array_rows, model_row, previous_models
from shoal.store.numbering import Lineage, check_items, trace_lineage
from shoal.store.saving import Manifest, read_batches

ROW_GROUP = 122_880
_OF_EACH_ITEM = ("assignments", "memberships")  # Their rows are many and narrow.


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


def _in_row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """DuckDB makes a row group of each batch, and would write those of another size twice."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        while (room := ROW_GROUP - sum(map(len, held))) <= len(batch):
            yield pa.concat_batches([*held, batch[:room]])
            held, batch = [], batch[room:]
        held.append(batch)
    if sum(map(len, held)):
        yield pa.concat_batches(held)


def renumber(batches: Iterable[pa.RecordBatch], first_id: int, numbers: list[np.ndarray]) -> Iterator[pa.RecordBatch]:
    starts = np.cumsum([0, *map(len, numbers)])
    lookup = pa.array(np.concatenate(numbers), pa.int32())
    for batch in batches:
        runs = batch["run_id"].to_numpy()
        batch = batch.set_column(0, "run_id", pa.array(runs + first_id))
        if (place := batch.schema.get_field_index("cluster")) >= 0:
            labels = batch["cluster"].fill_null(-1).to_numpy()
            batch = batch.set_column(place, "cluster", lookup.take(pa.array(starts[runs] + labels, mask=labels < 0)))
        yield batch


def _check_all_groups(connection: Connection, runs: list[dict[str, Any]]) -> Check:
    """A file that was cut short may have lost whole groups."""
    [(usual,)] = connection.execute("SELECT sum(n_items) FROM latest_runs WHERE job = ?", [runs[0]["job"]]).fetchall()
    return check_items("all_items", sum(run["n_items"] for run in runs), int(usual or 0))


def _number_fits(
    connection: Connection, runs: list[dict[str, Any]], fits: list[Any], rows: dict[str, list[Any]]
) -> list[np.ndarray]:
    """Each run's lasting numbers. Adds the rows that record them and its checks, and completes `runs`."""
    job, by, keys = runs[0]["job"], runs[0]["group_by"], [run["group_key"] for run in runs]
    if runs[0]["kind"] == "predict":  # It uses its model's numbers.
        return [fit["numbers"] for fit in fits]
    previous = previous_models(connection, job, by, keys)
    memories = recall(connection, [live.numbering for live in previous.values()])

    def trace(index: int) -> tuple[Encoded, JobModel, Probe, Lineage] | None:
        if "model" not in (fit := fits[index]):
            return None
        encoded, model, probe = encode(fit["model"]), read_job_model(fit["model"]), read_probe(fit["probe"])
        live = previous.get(keys[index])
        return (
            encoded,
            model,
            probe,
            trace_lineage(live, model, encoded.digest(), probe, memories[live.numbering] if live else []),
        )

    traces, numbers = in_threads(trace, range(len(runs))), []
    is_routine = any(traced[-1].is_routine for traced in traces if traced)
    of_all = [_check_all_groups(connection, runs)] if by and is_routine else []
    for run, fit, traced in zip(runs, fits, traces, strict=True):
        if traced is None:  # A failed group has no numbers.
            numbers.append(fit["numbers"])
            continue
        encoded, model, probe, (numbering, run["based_on"], note, checks, _) = traced
        numbers.append(numbering.numbers)
        run["numbering"] = run["run_id"] if run["based_on"] is None else previous[run["group_key"]].numbering
        if is_routine and run["status"] == "live" and any(check.is_grave for check in (*checks, *of_all)):
            run["status"] = "held"
        if note:
            run["notes"].append(note.text)
            if "note_topics" in run:  # Those of format 1 are filled in after the insert.
                run["note_topics"].append(note.topic)
        rows["models"].append(model_row(run["run_id"], encoded, numbering))
        rows["model_arrays"] += array_rows(run["run_id"], encoded)
        rows["cluster_changes"] += [{"run_id": run["run_id"], **change._asdict()} for change in numbering.changes]
        rows["checks"] += [{"run_id": run["run_id"], **check._asdict()} for check in (*checks, *of_all)]
        rows["shoal_clusters"] += memory_rows(run, model, probe, numbering.numbers, memories[run["numbering"]])
    return numbers


def _remember(connection: Connection, rows: list[dict[str, Any]]) -> None:
    keys = [[row[name] for row in rows] for name in ("numbering", "cluster")]
    connection.execute(
        """DELETE FROM shoal_clusters known USING (SELECT unnest(?::BIGINT[]), unnest(?::INTEGER[])) fresh(a, b)
        WHERE known.numbering = a AND known.cluster = b""",
        keys,
    )
    _insert(connection, "shoal_clusters", from_rows("shoal_clusters", rows).to_batches())


def insert_command(
    connection: Connection,
    batches_of: Callable[[str], Iterable[pa.RecordBatch]],
    tables: Iterable[str],
    fits: list[Any],
    steps: list[tuple[str, bool, float]],
) -> list[dict[str, Any]]:
    """`tables` are all but runs, whose rows are returned."""
    started = time.perf_counter()
    [(first_id,)] = connection.execute("SELECT coalesce(max(run_id), 0) + 1 FROM runs").fetchall()
    runs = [run for batch in batches_of("runs") for run in batch.to_pylist()]
    for run in runs:
        run["run_id"] += first_id
        run.setdefault("status", None if run["error"] else "live")  # Format 1 has none.
    rows: dict[str, list[Any]] = defaultdict(list, runs=runs)
    numbers = _number_fits(connection, runs, fits, rows)
    for name in tables:
        batches = renumber(batches_of(name), first_id, numbers)
        _insert(connection, name, _in_row_groups(batches) if name in _OF_EACH_ITEM else batches)
    steps = [*steps, ("persist", False, time.perf_counter() - started)]
    rows["run_steps"] = [
        {"run_id": run["run_id"], "position": position, "step": step, "cached": cached, "seconds": seconds}
        for run in runs
        for position, (step, cached, seconds) in enumerate(steps)
    ]
    _remember(connection, rows.pop("shoal_clusters", []))
    for name, table in rows.items():
        _insert(connection, name, check_table(name, from_rows(name, table)).to_batches())
    return runs


def load_command(connection: Connection, folder: Path, manifest: Manifest) -> None:
    """Inside the caller's transaction."""
    fits = (convert_fits if manifest.format == 1 else decode)(*read_parts(folder / "fits"))
    runs = insert_command(connection, partial(read_batches, folder), manifest.tables, fits, manifest.steps)
    if manifest.format == 1:
        fill_runs(connection)
    add_labels(connection, runs[0]["job"], runs[0]["run_id"], runs[-1]["run_id"])
