"""`shoal.points`, `shoal.curves`, `shoal.segment` and `shoal.load`. Editors read their options in `functions.pyi`."""

import os
from pathlib import Path
from typing import Any

from shoal.api.jobs import in_python_terms, make_job
from shoal.api.result import Result
from shoal.api.signatures import fit_options, showing_options
from shoal.flows.jobs import CHAINS, running
from shoal.schemas.job import DEFAULT_DB
from shoal.store.access import reading, require_job


def _fit(kind: str, data: Any, options: dict[str, Any]) -> Result:
    with in_python_terms():
        job, table = make_job(kind, data, options, fit_options(kind))
        with running(job) as run:
            return Result.of_outcome(CHAINS[kind](job, run, table), table)


@showing_options
def curves(data: Any, **options: Any) -> Result:
    return _fit("curves", data, options)


@showing_options
def points(data: Any, **options: Any) -> Result:
    return _fit("points", data, options)


@showing_options
def segment(data: Any, **options: Any) -> Result:
    return _fit("segment", data, options)


def load(job: str, db: str | os.PathLike[str] = DEFAULT_DB) -> Result:
    """A stored job's live fit. It is copied into memory, so the database stays free."""
    with in_python_terms(), reading(Path(db).expanduser()) as connection:
        require_job(connection, job)
        return Result.of_live_fit(connection, job)
