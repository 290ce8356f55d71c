"""Asks a job's live model about a sample of the curves, so that a refit can start from its labels."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.codec import encode
from shoal.engine.runner import Runner
from shoal.errors import DatabaseLockedError, InputError
from shoal.home import lock_patience
from shoal.kinds.job_model import JobModel, Start, ask_model, build_method, novelty
from shoal.methods.curves import Earlier
from shoal.notes import Note
from shoal.numerics.sampling import draw_sample
from shoal.schemas.job import FitJob
from shoal.store.database import open_database
from shoal.store.models import StoredModel, previous_models

CURVES, CELLS = 10_000, 1 << 21  # The most that the sample holds.
RESUMED = Note("method", "The fit started from the live model's labels.")
HELD = Note("method", "The fit started afresh, since another program held the database with the live model.")


class Resumption(NamedTuple):
    start: Start
    earlier: Earlier | None


def read_live_models(job: FitJob, keys: list[str | None]) -> tuple[dict[str | None, StoredModel], list[Note]]:
    """By group. A fit goes on without them, since it can still be saved and loaded later."""
    if not job.stores:
        return {}, []
    try:
        with open_database(Path(job.db), patience=lock_patience()) as connection:
            return previous_models(connection, job.name, job.by, keys), []
    except DatabaseLockedError:
        return {}, [HELD]
    except InputError:  # There is no database yet, or Shoal has not written to it.
        return {}, []


def _model_like(stored: StoredModel | None, job: FitJob, method: str, columns: list[str]) -> JobModel | None:
    """The stored model, if it was fitted with this job's options."""
    try:
        model = stored and stored.load()
    except InputError:  # Numbering says that it is damaged.
        return None
    if model is None or (model.kind, model.method, sorted(model.columns)) != (job.kind, method, sorted(columns)):
        return None

    def settings(params: dict[str, Any]) -> dict[str, Any]:
        return build_method(job.kind, method, params).settings()

    return model if settings(model.params) == settings(job.params()) and model.options == job.stored_options() else None


def resume(
    stored: StoredModel | None, job: FitJob, method: str, curves: Blocks[Rows], columns: list[str], run: Runner
) -> Resumption:
    size = int(np.clip(CELLS // curves[0].values[0].size, 100, CURVES))
    sample = draw_sample(curves, run, size=size, seed=job.seed).values
    digest, live = encode(sample).digest(), _model_like(stored, job, method, columns)
    if live is None or not len(sample):
        labels = None
    elif live.start and live.start.digest == digest:
        labels = live.start.labels
    else:
        verdict = ask_model(live, sample, columns)
        labels = np.where(novelty(verdict, live.usual_misfit) < 1, verdict.labels, -1).astype(np.int16)
    return Resumption(Start(digest, labels), None if labels is None else Earlier(sample, labels))
