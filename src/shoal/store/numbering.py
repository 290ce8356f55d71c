"""Sets a fit beside the job's live one: for its clusters' lasting numbers, and for its checks."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from shoal.engine.codec import encode
from shoal.errors import describe_failure, is_interruption
from shoal.kinds.checks import Check, compare_vitals
from shoal.kinds.job_model import JobModel, Probe, ask_model, asked_alike, column_places, comparable, novelty
from shoal.methods.results import Assignment
from shoal.notes import Note
from shoal.store.faults import is_machine_fault
from shoal.store.job_models import write_job_model
from shoal.store.matching import MOSTLY, Change, Evidence, Numbering, Shares, continue_numbering, first_numbering
from shoal.store.memory import Remembered
from shoal.store.models import StoredModel
from shoal.wording import listed, percent

DRIFT = 2.0  # Between refits, a cluster's items may fit its old self this many times worse than usual.
FEWEST = 0.25  # Of the live fit's items.
AFRESH = Note("changes", "The columns or the method changed since the last fit, so cluster numbering starts afresh.")


class Lineage(NamedTuple):
    numbering: Numbering
    based_on: int | None = None
    note: Note | None = None
    checks: tuple[Check, ...] = ()
    is_routine: bool = False  # Whether it has the live fit's options, so that a grave check holds it back.


def check_items(name: str, count: int, usual: int) -> Check:
    passed = count >= FEWEST * usual
    return Check(
        name, count, usual, passed, f"There are {count:,} items, against the live fit's {usual:,}.", not passed
    )


def _ask_both(
    old: JobModel, new: JobModel, probe: Probe, numbers: np.ndarray, memory: list[Remembered]
) -> tuple[Evidence, Assignment, np.ndarray, np.ndarray]:
    """Also the live model's verdict on the probe, the share that each item stands for, and which it knows."""
    verdict = ask_model(old, probe.values, new.columns, probe.offsets)
    shares = np.append(new.shares, 1 - new.shares.sum())
    weights = shares[probe.labels] / np.bincount(probe.labels + 1)[probe.labels + 1]
    allowed = DRIFT * np.maximum(old.usual_misfit[verdict.labels], new.usual_misfit[probe.labels])
    known = (verdict.labels >= 0) & (probe.labels >= 0) & (verdict.misfit <= allowed)
    pairs, places = np.unique(np.c_[probe.labels, numbers[verdict.labels]][known], axis=0, return_inverse=True)
    forward = {
        (label, number): share
        for (label, number), share in zip(pairs.tolist(), np.bincount(places, weights[known]).tolist(), strict=True)
    }
    memory = [one for one in memory if len(one.values)]
    remembered = {one.cluster: one.was_live for one in memory}
    backward = _place_remembered(new, memory, dict(zip(numbers.tolist(), old.usual_misfit.tolist(), strict=False)))
    return Evidence(forward, backward, remembered), verdict, weights, known


def _place_remembered(new: JobModel, memory: list[Remembered], usual: dict[int, float]) -> Shares:
    """`usual` is the live clusters' misfit."""
    alike = defaultdict(list)
    for one in memory:
        alike[tuple(one.features), one.values.shape[1:]].append(one)
    backward: Shares = {}
    for own in alike.values():
        offsets = np.cumsum([0, *(len(one.values) for one in own)])
        verdict = ask_model(new, np.concatenate([one.values for one in own]), own[0].features, offsets)
        for one, start, stop in zip(own, offsets, offsets[1:], strict=False):
            labels, misfit = verdict.labels[start:stop], verdict.misfit[start:stop]
            known = (labels >= 0) & (misfit <= DRIFT * np.maximum(new.usual_misfit[labels], usual.get(one.cluster, 0)))
            backward |= {(label, one.cluster): n / len(labels) for label, n in Counter(labels[known].tolist()).items()}
    return backward


def _check_data(old: JobModel, new: JobModel, verdict: Assignment, weights: np.ndarray, strange: float) -> list[Check]:
    """`strange` is the share of the new clusters' items that the live model does not know, even allowing for drift."""
    novel = float(np.clip(weights @ (novelty(verdict, old.usual_misfit) >= 1), 0, 1))
    checks = [Check("novel", novel, None, strange <= MOSTLY, f"{percent(novel)} of the items are novel.")]
    if old.vitals and new.vitals:
        shares = np.bincount(verdict.labels % (len(old.shares) + 1), weights, len(old.shares) + 1)
        order = column_places(old.columns, new.columns)
        checks = compare_vitals(new.vitals, shares, novel, order, old.vitals, old.columns, old.kind)
    return [
        own._replace(passed=False, is_grave=True) if own.name == "novel" and strange > MOSTLY else own for own in checks
    ]


def _continued(live: StoredModel, old: JobModel, new: JobModel, probe: Probe, memory: list[Remembered]) -> Lineage:
    evidence, verdict, weights, known = _ask_both(old, new, probe, live.numbers, memory)
    old_shares = dict(zip(live.numbers.tolist(), old.shares.tolist(), strict=True))
    numbering = continue_numbering(evidence, new.shares, old_shares, live.next_number)
    checks = _check_data(old, new, verdict, weights, float(weights @ (~known & (probe.labels >= 0))))
    gone, count = sum(change.change == "gone" for change in numbering.changes), len(old_shares)
    most_gone, message = gone > MOSTLY * count, f"{gone:,} of the live fit's {count:,} clusters are gone."
    checks.append(Check("clusters", count - gone, count, not most_gone, message, most_gone))
    before, now = np.append(live.numbers, -1)[verdict.labels], np.append(numbering.numbers, -1)[probe.labels]
    note = Note(
        "changes",
        f"The model of run {live.run_id} gives about {weights @ (before == now):.0%} of these items the same cluster.",
    )
    return Lineage(numbering, live.run_id, note, tuple(checks))


def _unchanged(live: StoredModel, model: JobModel) -> Lineage:
    kept, checks = [Change(number, "kept", number) for number in live.numbers.tolist()], []
    if own := model.vitals:
        checks = compare_vitals(
            own, own.shares[0], own.novel, list(range(len(model.columns))), own, model.columns, model.kind
        )
    return Lineage(Numbering(live.numbers, live.next_number, kept), live.run_id, None, tuple(checks), True)


def _afresh(old: JobModel, new: JobModel) -> Lineage:
    """A file that has lost or gained a column, under the same options, would cost the job all its numbers."""
    checks = []
    if asked_alike(old, new):
        message = f"The columns are {listed(new.columns)}, and the live fit's {listed(old.columns)}."
        checks.append(Check("columns", len(new.columns), len(old.columns), False, message, True))
    return Lineage(first_numbering(len(new.shares)), None, AFRESH, tuple(checks), bool(checks))


def trace_lineage(
    live: StoredModel | None, model: JobModel, digest: str, probe: Probe, memory: list[Remembered]
) -> Lineage:
    if live is None:
        return Lineage(first_numbering(len(model.shares)))
    if live.digest == digest:
        return _unchanged(live, model)
    try:
        old = live.load()
        if encode(write_job_model(old)).digest() == digest:  # The same model, as an earlier release wrote it.
            return _unchanged(live, model)
        if not comparable(old, model):
            return _afresh(old, model)
        lineage = _continued(live, old, model, probe, memory)
        if model.vitals is None:  # An earlier release left it waiting, and has told its user that it is saved.
            return lineage._replace(checks=())
        checks = (check_items("items", model.vitals.n_items, live.n_items), *lineage.checks)
        return lineage._replace(checks=checks, is_routine=asked_alike(old, model))
    except Exception as error:  # This run must load all the same, or its job could never be fitted again.
        if is_interruption(error) or is_machine_fault(error):
            raise
        text = f"Every cluster got a new number, since the last model could not be used: {describe_failure(error)}."
    old_shares = dict.fromkeys(live.numbers.tolist(), 0.0)
    numbering = continue_numbering(Evidence({}, {}, {}), model.shares, old_shares, live.next_number)
    return Lineage(numbering, live.run_id, Note("changes", text))
