"""Decides a fit's lasting cluster numbers from the job's previous model."""

from typing import NamedTuple

import numpy as np

from shoal.errors import describe_failure, is_interruption
from shoal.kinds.job_model import JobModel, Probe, comparable, overlap_with
from shoal.store.faults import is_machine_fault
from shoal.store.matching import Change, Numbering, continue_numbering, first_numbering
from shoal.store.models import StoredModel

AFRESH = "The columns or the method changed since the last fit, so cluster numbering starts afresh."


class Lineage(NamedTuple):
    numbering: Numbering
    based_on: int | None = None
    note: str | None = None


def _continued(previous: StoredModel, model: JobModel, overlap: np.ndarray, old_shares: np.ndarray) -> Numbering:
    return continue_numbering(overlap, model.shares, old_shares, previous.numbers, previous.next_number)


def trace_lineage(previous: StoredModel | None, model: JobModel, digest: str, probe: Probe) -> Lineage:
    if previous is None:
        return Lineage(first_numbering(len(model.shares)))
    if previous.digest == digest:
        kept = [Change(number, "kept", number) for number in previous.numbers.tolist()]
        return Lineage(Numbering(previous.numbers, previous.next_number, kept), previous.run_id)
    try:
        old = previous.load()
        if not comparable(old, model):
            return Lineage(first_numbering(len(model.shares)), note=AFRESH)
        return Lineage(_continued(previous, model, overlap_with(old, model, probe), old.shares), previous.run_id)
    except Exception as error:  # This run must load all the same, or its job could never be fitted again.
        if is_interruption(error) or is_machine_fault(error):
            raise
        note = f"Every cluster got a new number, since the last model could not be used: {describe_failure(error)}."
    no_overlap = np.zeros((len(model.shares), len(previous.numbers)))
    return Lineage(_continued(previous, model, no_overlap, np.zeros(len(previous.numbers))), previous.run_id, note)
