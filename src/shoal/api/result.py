"""What the Python functions return."""

import html
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.api.jobs import in_python_terms, make_job
from shoal.errors import InputError
from shoal.flows.jobs import running
from shoal.flows.predict import predict_chain
from shoal.readers.origins.memory import Table
from shoal.report.page import render_report
from shoal.schemas.job import PredictJob
from shoal.schemas.options import READING_ANEW
from shoal.schemas.tables import TABLES
from shoal.schemas.views import NEWEST_LIVE, RUN_NAMES
from shoal.store.access import reading
from shoal.store.copies import Copy, copy_runs, database_in_memory
from shoal.store.loading import renumber
from shoal.store.models import StoredModel, models_of_runs
from shoal.store.saving import Unsaved
from shoal.summary.text import summarise
from shoal.tasks.persist import Outcome
from shoal.wording import counted

_INTERNAL = ("labels", "models", "model_arrays", "shoal_files")
_SHOWN = [name for name, table in TABLES.items() if "run_id" in table.columns and name not in _INTERNAL]
_ORDERS = {"assignments": "item", "rejects": "item", "clusters": "run_id, cluster"}
# A frame keeps the page's styles and the notebook's apart.
_FRAME = (
    '<iframe sandbox title="Shoal report" style="width:100%;height:720px;border:1px solid #ddd" srcdoc="{}"></iframe>'
)


def _labels_by_item(assignments: Iterable[pa.RecordBatch], count: int) -> np.ndarray:
    labels = np.full(count, -1)
    for part in assignments:
        labels[part["item"].to_numpy()] = part["cluster"].fill_null(-1).to_numpy()
    return labels


def _ids(connection: Connection, query: str, *values: object) -> list[int]:
    return [run_id for (run_id,) in connection.execute(f"SELECT run_id FROM ({query}) ORDER BY 1", values).fetchall()]


def _assignments_of(copy: Copy, command_id: str) -> tuple[pa.Table, int]:
    """Those of one command, and how many items it read."""
    runs = [run for run in copy["runs"].to_pylist() if run["command_id"] == command_id]
    own = np.isin(copy["assignments"]["run_id"], [run["run_id"] for run in runs])
    return copy["assignments"].filter(own), sum(run["n_items"] + run["n_rejects"] for run in runs)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fit or a prediction. It prints as the command's summary, and shows in a notebook as the report."""

    job: str
    labels: np.ndarray
    """Each item's cluster, in the input's order. It is -1 for noise and rejects."""
    summary: str
    _parts: list[Copy | Unsaved]  # They make a database in memory, once one is needed.
    _command_id: str
    _fit: "Result | None" = None  # Of a prediction
    _is_live: bool = True

    @classmethod
    def of_outcome(cls, outcome: Outcome, table: Table | None, fit: "Result | None" = None) -> "Result":
        """While the job's scratch folder still holds its blocks."""
        command, receipt = outcome
        job, summary = command.job, summarise(command, receipt)
        count = command.tables["assignments"].n_rows + command.tables["rejects"].n_rows
        parts: list[Copy | Unsaved]
        if receipt.unsaved:
            tables = {name: list(blocks) for name, blocks in receipt.unsaved.tables.items()}
            parts = [*(fit._parts if fit else []), receipt.unsaved._replace(tables=tables)]
            assignments = [batch for part in tables["assignments"] for batch in part.to_batches()]
            if fit:
                assignments = list(renumber(assignments, 0, [result.numbers for result in command.results]))
        else:
            with reading(Path(job.db)) as connection:
                copy = copy_runs(connection, _ids(connection, "FROM runs WHERE command_id = ?", command.command_id))
            parts, assignments = [copy], copy["assignments"].to_batches()
        if table is not None and command.any_model.kind != "curves" and command.ingested.reading.rows == count:
            count = len(table.rows)  # A last row of totals is no item.
        labels = _labels_by_item(assignments, count)
        if summary.waiting:
            later = "The run is saved beside it, and gets its lasting cluster numbers when it is loaded."
            warnings.warn(f"{summary.waiting}. {later}", stacklevel=4)
        elif summary.held:
            warnings.warn("The fit failed a check, so the stored live fit stays: see its checks.", stacklevel=4)
        is_live = not (fit or command.is_candidate or summary.held)
        return cls(job.name, labels, summary.text, parts, command.command_id, fit, is_live)

    @classmethod
    def of_live_fit(cls, connection: Connection, job: str) -> "Result":
        newest = f"FROM ({NEWEST_LIVE}) WHERE job = $1"
        copy = copy_runs(connection, _ids(connection, f"FROM latest_runs WHERE job = $1 UNION {newest}", job))
        [(command_id,)] = connection.execute(f"SELECT max(command_id) {newest}", [job]).fetchall()
        assignments, count = _assignments_of(copy, command_id)
        summary = f"{job}: the live fit, of {counted(len(assignments), 'item')}."
        return cls(job, _labels_by_item(assignments.to_batches(), count), summary, [copy], command_id)

    @cached_property
    def _database(self) -> Connection:
        return database_in_memory(self._parts)

    @cached_property
    def _runs(self) -> list[int]:
        """With --by, a group whose refit failed keeps the run before."""
        live = "FROM latest_runs WHERE job = $2 UNION" if self._is_live else ""
        return _ids(self._database, f"{live} FROM runs WHERE command_id = $1 AND job = $2", self._command_id, self.job)

    @cached_property
    def _models(self) -> dict[str | None, StoredModel]:
        return self._fit._models if self._fit else models_of_runs(self._database, self._runs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # In a frame, a link within the page would lead to the notebook's address.
        return _FRAME.format(html.escape(self.report().replace('<a href="#', '<a href="about:srcdoc#')))

    def report(self, path: str | os.PathLike[str] | None = None, *, group: str | None = None) -> str:
        """The report as one self-contained page, which is also written to `path`. With `by`, `group` picks one."""
        good = "FROM runs WHERE command_id = ? AND error IS NULL"
        run_id = None if self._is_live else _ids(self._database, good, self._command_id)[0]
        with in_python_terms():
            page = render_report(self._database, self.job, group, run_id)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def table(self, name: str) -> pd.DataFrame:
        """This result's rows of one of the database's tables, such as `places`, `deviations` or `checks`."""
        if name not in _SHOWN:
            raise InputError(f"there is no table {name!r}; there are {', '.join(_SHOWN)}")
        query = f"SELECT *, rowid AS place_in_table FROM {name} WHERE run_id IN (SELECT unnest(?::BIGINT[]))"
        if name in ("assignments", "clusters"):
            query = f"FROM ({query}) LEFT JOIN ({RUN_NAMES}) USING (run_id, cluster)"
        grouped = "FROM runs WHERE command_id = ? AND group_by NOTNULL"
        if name != "runs" and _ids(self._database, grouped, self._command_id):
            query = f"SELECT group_key, own.* FROM ({query}) own JOIN runs USING (run_id)"
        hidden = "place_in_table" if name == "runs" else "place_in_table, run_id"
        query = f"SELECT * EXCLUDE ({hidden}) FROM ({query}) ORDER BY {_ORDERS.get(name, 'place_in_table')}"
        return self._database.execute(query, [self._runs]).df()

    @property
    def assignments(self) -> pd.DataFrame:
        """Each item's cluster, confidence and novelty. `item` is its place in `labels`."""
        return self.table("assignments")

    @property
    def clusters(self) -> pd.DataFrame:
        """Each cluster's size."""
        return self.table("clusters")

    @property
    def profiles(self) -> pd.DataFrame:
        """Each cluster's centre or typical curve, with its spread, in the input's units."""
        return self.table("profiles")

    @property
    def rejects(self) -> pd.DataFrame:
        """The items that could not be used, and why."""
        return self.table("rejects")

    @property
    def candidates(self) -> pd.DataFrame:
        """Every partition that was proposed, with its score."""
        return self.table("candidates")

    @property
    def segments(self) -> pd.DataFrame:
        """The phases of each sequence."""
        return self.table("segments")

    def predict(self, data: Any, *, db: str | os.PathLike[str] | None = None, **options: Any) -> "Result":
        """Label new data with this fit's model. It is read as the fit's was, unless `options` say otherwise.

        With `db`, the prediction is stored in that database, whose live fit this must be.
        """
        fit = self._fit or self
        with in_python_terms():
            job, table = make_job("predict", data, options | {"db": db, "job": self.job}, [*READING_ANEW, "db", "job"])
            assert isinstance(job, PredictJob)
            if job.stores:
                fit._require_live_in(Path(job.db))
            with running(job) as run:
                models = None if job.stores else fit._models
                return Result.of_outcome(predict_chain(job, run, table, models), table, fit)

    def _require_live_in(self, db: Path) -> None:
        with reading(db) as connection:
            if not _ids(connection, "FROM latest_runs WHERE command_id = ?", self._command_id):
                raise InputError(f"this is not the live fit of {self.job!r} in {db}: take that from shoal.load")
