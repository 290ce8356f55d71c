"""The last step: save the command beside the database, then load it if the database is free."""

import json
import uuid
from dataclasses import astuple, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

import shoal
from shoal.engine.blocks import Blocks
from shoal.engine.job_runner import JobRunner
from shoal.errors import DatabaseLockedError
from shoal.kinds.job_model import JobModel, kind_of
from shoal.notes import Note
from shoal.schemas.arrow import from_rows
from shoal.schemas.job import Job, PredictJob
from shoal.schemas.results import check_table
from shoal.store.access import StillWaitingError, writing
from shoal.store.job_models import write_fit
from shoal.store.saving import save_waiting
from shoal.tasks.describe import GroupResult
from shoal.tasks.ingest import Ingested


@dataclass(frozen=True)
class Command:
    """All that one command computed."""

    job: Job
    ingested: Ingested
    results: list[GroupResult]
    tables: dict[str, Blocks[pa.Table]]
    command_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def any_model(self) -> JobModel:
        """For what the groups' models share. A command whose every group failed does not get this far."""
        return next(result.model for result in self.results if result.model)

    @property
    def is_prediction(self) -> bool:
        return isinstance(self.job, PredictJob)

    def notes(self, result: GroupResult) -> list[Note]:
        return [Note("input", text) for text in self.ingested.reading.notes] + result.notes


@dataclass(frozen=True)
class Receipt:
    """What the database made of a command's first run, or why it waits."""

    held_by: str | None = None
    run_id: int | None = None
    numbers: list[int] | None = None
    changes: list[tuple[int, str, int | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    departed: list[str] = field(default_factory=list)  # The groups of the fit before that this one lacks.


def _runs_table(command: Command, flow_run_id: str | None) -> pa.Table:
    job, reading = command.job, command.ingested.reading
    rejected = np.zeros(len(command.results), int)
    for table in command.tables["rejects"]:
        rejected += np.bincount(table["run_id"].to_numpy(), minlength=len(rejected))
    any_model = command.any_model
    options = command.ingested.options.model_dump(exclude_defaults=True, exclude={"input"})
    options |= kind_of(any_model).stored_options()
    shared = {
        "job": job.name,
        "kind": job.kind,
        "options": json.dumps(options),
        "features": reading.columns,
        "group_by": command.ingested.options.by,
        "axis_unit": reading.axis and reading.axis.unit,
        "source": job.input,
        "input_hash": command.ingested.input_hash,
        "version": shoal.__version__,
        "command_id": command.command_id,
        "flow_run_id": flow_run_id,
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
    }
    rows = (
        shared
        | {
            "run_id": result.group.index,
            "method": (result.model or any_model).method,
            "params": json.dumps((result.model or any_model).params),
            "group_key": result.group.key,
            "n_items": result.sizes.sum(),
            "n_rejects": rejected[result.group.index],
            "n_clusters": np.count_nonzero(result.sizes[:-1]),
            "error": result.error,
            "notes": [note.text for note in command.notes(result)],
            "note_topics": [note.topic for note in command.notes(result)],
            "based_on": result.based_on,
        }
        for result in command.results
    )
    return check_table("runs", from_rows("runs", rows))


def _save(command: Command, run: JobRunner) -> Path:
    manifest = {
        "command_id": command.command_id,
        "tables": list(command.tables),
        "steps": [astuple(step) for step in run.steps],
        "export": command.job.export,
    }
    fits = [
        write_fit(result.model, result.probe) if result.model and result.probe else {"numbers": result.numbers}
        for result in command.results
    ]
    tables: dict[str, Any] = {"runs": [_runs_table(command, run.flow_run_id)], **command.tables}
    return save_waiting(Path(command.job.db), manifest, tables, fits)


def _departed_groups(connection: duckdb.DuckDBPyConnection, command: Command, run_id: int) -> list[str]:
    by = command.ingested.options.by
    if command.is_prediction or by is None:
        return []
    query = """SELECT group_key FROM runs WHERE group_by = $by AND group_key IS NOT NULL AND command_id = (
        SELECT arg_max(command_id, run_id) FROM runs WHERE job = $job AND kind <> 'predict' AND run_id < $run)"""
    before = connection.execute(query, {"by": by, "job": command.job.name, "run": run_id}).fetchall()
    return sorted({key for (key,) in before} - {result.group.key for result in command.results})


def persist(command: Command, run: JobRunner) -> Receipt:
    """Safe to retry: a command that was saved twice is loaded once."""
    saved = _save(command, run)
    try:
        with writing(Path(command.job.db), own=saved) as connection:
            query = """SELECT run_id, numbers, notes FROM runs LEFT JOIN models USING (run_id)
                WHERE command_id = ? ORDER BY run_id LIMIT 1"""
            if not (found := connection.execute(query, [command.command_id]).fetchall()):
                raise RuntimeError(f"the run was damaged or removed in {saved} before it could be loaded")
            [(run_id, numbers, notes)] = found
            query = "SELECT cluster, change, from_cluster FROM cluster_changes WHERE run_id = ? ORDER BY ALL"
            changes = connection.execute(query, [run_id]).fetchall()
            return Receipt(None, run_id, numbers, changes, notes, _departed_groups(connection, command, run_id))
    except DatabaseLockedError as error:
        return Receipt(held_by=str(error))
    except (StillWaitingError, duckdb.Error) as error:
        raise RuntimeError(f"the run is saved beside the database, but could not be loaded yet: {error}") from error
