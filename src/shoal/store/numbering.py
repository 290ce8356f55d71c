"""Decides a fit's lasting cluster numbers from the job's previous model."""

from typing import NamedTuple

import numpy as np

from shoal.errors import InputError
from shoal.methods.job_model import JobModel, Probe, comparable, overlap_with
from shoal.numerics.matching import Change, Numbering, continue_numbering, first_numbering
from shoal.store.models import StoredModel

AFRESH = "The columns or the method changed since the last fit, so cluster numbering starts afresh."


class Lineage(NamedTuple):
    numbering: Numbering
    based_on: int | None = None
    note: str | None = None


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
        overlap = overlap_with(old, model, probe)
        old_shares, note = old.shares, None
    except InputError as error:  # This run must load all the same, or it would block every later one.
        old_shares = np.zeros(len(previous.numbers))
        overlap = np.zeros((len(model.shares), len(old_shares)))
        note = f"Every cluster got a new number, since the last model could not be used: {error}."
    numbering = continue_numbering(overlap, model.shares, old_shares, previous.numbers, previous.next_number)
    return Lineage(numbering, previous.run_id, note)
