"""Decides a fit's lasting cluster numbers from the job's previous model."""

from typing import NamedTuple

import numpy as np

from shoal.engine.codec import encode
from shoal.errors import describe_failure, is_interruption
from shoal.kinds.job_model import JobModel, Probe, comparable, overlap_with
from shoal.notes import Note
from shoal.store.faults import is_machine_fault
from shoal.store.job_models import write_job_model
from shoal.store.matching import Change, Numbering, continue_numbering, first_numbering
from shoal.store.models import StoredModel

AFRESH = Note("changes", "The columns or the method changed since the last fit, so cluster numbering starts afresh.")


class Lineage(NamedTuple):
    numbering: Numbering
    based_on: int | None = None
    note: Note | None = None


def _continued(previous: StoredModel, model: JobModel, overlap: np.ndarray, old_shares: np.ndarray) -> Numbering:
    return continue_numbering(overlap, model.shares, old_shares, previous.numbers, previous.next_number)


def _unchanged(previous: StoredModel) -> Lineage:
    kept = [Change(number, "kept", number) for number in previous.numbers.tolist()]
    return Lineage(Numbering(previous.numbers, previous.next_number, kept), previous.run_id)


def trace_lineage(previous: StoredModel | None, model: JobModel, digest: str, probe: Probe) -> Lineage:
    if previous is None:
        return Lineage(first_numbering(len(model.shares)))
    if previous.digest == digest:
        return _unchanged(previous)
    try:
        old = previous.load()
        if encode(write_job_model(old)).digest() == digest:  # The same model, as an earlier release wrote it.
            return _unchanged(previous)
        if not comparable(old, model):
            return Lineage(first_numbering(len(model.shares)), note=AFRESH)
        return Lineage(_continued(previous, model, overlap_with(old, model, probe), old.shares), previous.run_id)
    except Exception as error:  # This run must load all the same, or its job could never be fitted again.
        if is_interruption(error) or is_machine_fault(error):
            raise
        text = f"Every cluster got a new number, since the last model could not be used: {describe_failure(error)}."
        note = Note("changes", text)
    no_overlap = np.zeros((len(model.shares), len(previous.numbers)))
    return Lineage(_continued(previous, model, no_overlap, np.zeros(len(previous.numbers))), previous.run_id, note)
