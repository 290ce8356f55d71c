"""The last step: save the command beside the database, then load it if the database is free."""

import json
import uuid
from dataclasses import astuple, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

import shoal
from shoal.engine.blocks import Blocks
from shoal.engine.job_runner import JobRunner
from shoal.engine.keys import digest_text
from shoal.errors import DatabaseLockedError
from shoal.kinds.job_model import JobModel, kind_of
from shoal.notes import Note
from shoal.schemas.arrow import from_rows
from shoal.schemas.job import FitJob, Job, PredictJob
from shoal.schemas.results import check_table
from shoal.store.access import StillWaitingError, writing
from shoal.store.job_models import write_fit
from shoal.store.names import names_of
from shoal.store.saving import Unsaved, save_waiting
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

    @property
    def is_candidate(self) -> bool:
        return isinstance(self.job, FitJob) and self.job.candidate

    def notes(self, result: GroupResult) -> list[Note]:
        return [Note("input", text) for text in self.ingested.reading.notes] + result.notes


@dataclass(frozen=True)
class Receipt:
    """What the database made of a command's first run, or why it waits."""

    locked_by: str | None = None
    unsaved: Unsaved | None = None  # If it is not in a database.
    run_id: int | None = None
    numbers: list[int] | None = None
    changes: list[tuple[int, str, int | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    departed: list[str] = field(default_factory=list)  # The groups of the fit before that this one lacks.
    names: dict[int, str] = field(default_factory=dict)
    held: list[str | None] = field(default_factory=list)  # Of all its runs: the groups that were held back,
    failures: list[tuple[str | None, str]] = field(default_factory=list)  # and each failed check's group and message.


class Outcome(NamedTuple):
    command: Command
    receipt: Receipt


def _runs_table(command: Command, flow_run_id: str | None) -> pa.Table:
    job, reading = command.job, command.ingested.reading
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
        "input_hash": digest_text(*command.ingested.digests),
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
            "n_rejects": result.group.n_rejects + (result.group.data.n_rows if result.error else 0),
            "n_clusters": np.count_nonzero(result.sizes[:-1]),
            "error": result.error,
            "notes": [note.text for note in command.notes(result)],
            "note_topics": [note.topic for note in command.notes(result)],
            "based_on": result.based_on,
            "numbering": result.numbering,
            "status": None if result.error else "candidate" if command.is_candidate else "live",
        }
        for result in command.results
    )
    return check_table("runs", from_rows("runs", rows))


def _stored_form(command: Command, run: JobRunner) -> Unsaved:
    fits = [
        write_fit(result.model, result.probe) if result.model and result.probe else {"numbers": result.numbers}
        for result in command.results
    ]
    tables: dict[str, Any] = {"runs": [_runs_table(command, run.flow_run_id)], **command.tables}
    first = next(result.group.index for result in command.results if not result.error)
    files = ({"run_id": first, "job": command.job.name, "digest": digest} for digest in command.ingested.digests)
    tables["shoal_files"] = [check_table("shoal_files", from_rows("shoal_files", files))]
    return Unsaved(command.command_id, tables, fits, [astuple(step) for step in run.steps])


def _departed_groups(connection: duckdb.DuckDBPyConnection, command: Command, run_id: int) -> list[str]:
    by = command.ingested.options.by
    if command.is_prediction or command.is_candidate or by is None:
        return []
    query = """SELECT group_key FROM runs WHERE group_by = $by AND group_key IS NOT NULL AND command_id = (
        SELECT arg_max(command_id, run_id) FROM runs
        WHERE job = $job AND kind <> 'predict' AND status = 'live' AND run_id < $run)
        AND group_key NOT IN (SELECT group_key FROM latest_runs WHERE job = $job AND group_key IS NOT NULL)"""
    before = connection.execute(query, {"by": by, "job": command.job.name, "run": run_id}).fetchall()
    return sorted({key for (key,) in before} - {result.group.key for result in command.results})


def _receipt(connection: duckdb.DuckDBPyConnection, command: Command, saved: Path) -> Receipt:
    def rows(query: str, value: object = command.command_id) -> list[Any]:
        return connection.execute(query, [value]).fetchall()

    first = "FROM runs LEFT JOIN models USING (run_id) WHERE command_id = ? ORDER BY run_id LIMIT 1"
    if not (found := rows(f"SELECT run_id, numbers, notes {first}")):
        raise RuntimeError(f"the run was damaged or removed in {saved} before it could be loaded")
    [(run_id, numbers, notes)] = found
    return Receipt(
        run_id=run_id,
        numbers=numbers,
        changes=rows("SELECT cluster, change, from_cluster FROM cluster_changes WHERE run_id = ? ORDER BY ALL", run_id),
        notes=notes,
        departed=_departed_groups(connection, command, run_id),
        names=names_of(connection, run_id),
        held=[key for (key,) in rows("SELECT group_key FROM runs WHERE command_id = ? AND status = 'held'")],
        failures=rows("""SELECT group_key, message FROM checks JOIN runs USING (run_id)
            WHERE command_id = ? AND NOT passed ORDER BY checks.rowid"""),
    )


def persist(command: Command, run: JobRunner) -> Receipt:
    """Safe to retry: a command that was saved twice is loaded once."""
    unsaved = _stored_form(command, run)
    if not command.job.stores:
        return Receipt(unsaved=unsaved)
    saved = save_waiting(Path(command.job.db), unsaved, command.job.export)
    try:
        with writing(Path(command.job.db), own=saved) as connection:
            return _receipt(connection, command, saved)
    except DatabaseLockedError as error:
        return Receipt(locked_by=str(error), unsaved=unsaved)
    except (StillWaitingError, duckdb.Error) as error:
        raise RuntimeError(f"the run is saved beside the database, but could not be loaded yet: {error}") from error
