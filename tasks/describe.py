"""Turns a method's labels into the run's tables."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from shoal.counts import as_range
from shoal.engine.blocks import Blocks, Rows, block_starts
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.kinds.base import Kind
from shoal.kinds.job_model import JobModel, Probe, Start, UsualSegments, build_method, novelty, usual_misfit
from shoal.kinds.sequences import as_sequences
from shoal.kinds.vitals import IdLevels, Vitals
from shoal.methods.results import Assignment, Fit, Metric
from shoal.methods.sequences import PhaseFit
from shoal.notes import Note
from shoal.readers.batches import Axis, Reading
from shoal.schemas.arrow import from_columns, from_rows
from shoal.schemas.job import FitJob
from shoal.tasks import vitals
from shoal.tasks.examples import (
    Picked,
    choose_items,
    cluster_column,
    examples_table,
    hash_items,
    item_columns,
    join_picked,
    pick_rows,
    shuffle_picked,
)
from shoal.tasks.ingest import Group, Items
from shoal.tasks.places import places_table
from shoal.tasks.profiles import Tally, clusters_table, merge_tallies, profiles_table, tally_clusters
from shoal.tasks.scores import sample_scores, tally_scores
from shoal.tasks.segments import sequence_tables
from shoal.tasks.totals import totals_table
from shoal.tasks.vitals import Levels, learn_id_levels, measure_levels

SAMPLE_ITEMS = 3000
SAMPLE_CELLS = 1 << 21
SCORED_ITEMS = 1500
STORED_CURVES = 8  # Per cluster.
STORED_CELLS = 100_000
GROUP_SAMPLE_DIVISOR = 5  # With --by, samples are this many times smaller.


@record
class Description:
    tables: dict[str, pa.Table]
    sizes: np.ndarray  # By label, then the unassigned.
    usual_misfit: np.ndarray
    probe: Probe
    usual_segments: UsualSegments | None = None
    vitals: Vitals | None = None
    id_levels: IdLevels | None = None


@dataclass(frozen=True)
class GroupResult:
    """One run's worth of results. Its clusters have the method's labels until the database numbers them."""

    group: Group
    tables: dict[str, Blocks[pa.Table]] = field(default_factory=dict)
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    notes: list[Note] = field(default_factory=list)
    model: JobModel | None = None
    probe: Probe | None = None  # A fit has a probe; a prediction has the three below.
    based_on: int | None = None
    numbering: int | None = None
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    error: str | None = None


def _sampling_rates(sizes: np.ndarray, width: int, divisor: int) -> np.ndarray:
    """In proportion to size, but enough of even the smallest cluster."""
    total = min(SAMPLE_ITEMS // divisor, SAMPLE_CELLS // width)
    quotas = np.maximum(total * sizes / sizes.sum(), np.clip(2 * total / len(sizes), 20, 200))
    return quotas / np.maximum(sizes, 1)


def _count_labels(assignments: Blocks[Assignment]) -> int:
    return max(1, *(int(block.labels.max()) + 1 for block in assignments))


def _first_of_each(labels: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(labels == label)[:count] for label in np.unique(labels)])


def describe_clusters(
    parts: Blocks[Picked],
    tally: Tally,
    metrics: list[Metric],
    *,
    features: list[str],
    axis: Axis | None,
    kind: Kind,
    divisor: int,
    run_id: int,
) -> Description:
    picked = shuffle_picked(join_picked(parts), in_sequence=kind.in_sequence)
    scores = tally_scores(tally)
    tables = {
        "clusters": clusters_table(tally, run_id),
        "profiles": profiles_table(tally, picked, features, axis, kind.geographic, run_id),
    }
    if kind.has_shape and axis and axis.unit == "hour":
        tables["totals"] = totals_table(tally, picked, features, axis, run_id)
    scored = np.arange(min(len(picked.labels), SCORED_ITEMS // divisor))
    compared = kind.as_compared(Rows(picked.values[scored]))
    if compared is not None:  # Sequences get their examples with their segments.
        scores += sample_scores(compared, picked.labels[scored], tally.sizes)
        room = 0 if kind.has_shape else min(len(picked.labels), STORED_CELLS // divisor // len(features))
        stored = np.union1d(_first_of_each(picked.labels, STORED_CURVES), np.arange(room))
        tables["examples"] = examples_table(picked.take(stored), run_id)
    tables["metrics"] = from_rows("metrics", (asdict(metric) | {"run_id": run_id} for metric in metrics + scores))
    usual = usual_misfit(picked.misfit.astype(np.float64), picked.labels, len(tally.sizes) - 1)
    return Description(tables, tally.sizes, usual, Probe(picked.values, picked.labels))


def tabulate_assignments(
    items: Items,
    assignment: Assignment,
    usual: np.ndarray,
    levels: Levels | None,
    of_ids: IdLevels | None,
    *,
    run_id: int,
) -> pa.Table:
    scores = novelty(assignment, usual)
    if levels is not None and of_ids is not None:
        scores = np.maximum(scores, of_ids.novelty(*levels))
    verdict = {"cluster": cluster_column(assignment.labels), "confidence": assignment.confidence, "novelty": scores}
    return from_columns("assignments", run_id, item_columns(items.table) | verdict)


def count_novel(assignments: pa.Table) -> int:
    return int(np.count_nonzero(assignments["novelty"].to_numpy() >= 1))


def _has_dated_ids(group: Group) -> bool:
    return not (group.items[0].table["item_id"].null_count or group.items[0].table["observed_at"].null_count)


def describe_group(
    kind: Kind,
    group: Group,
    rows: Blocks[Rows],
    fit: Fit,
    reading: Reading,
    run: Runner,
    *,
    model: JobModel | None = None,
) -> tuple[dict[str, Blocks[pa.Table]], Description]:
    """`rows` are in the user's units. A prediction passes its `model`."""
    count = _count_labels(fit.assignments) if model is None else len(model.shares)
    divisor = 1 if group.key is None else GROUP_SAMPLE_DIVISOR
    tally = run.fold(tally_clusters, merge_tallies, rows, fit.assignments, count=count, geographic=kind.geographic)
    rates = _sampling_rates(tally.sizes, tally.moments.mean.shape[1], divisor)
    hashes = run.map(hash_items, rows, fit.assignments, in_sequence=kind.in_sequence)
    wanted = run(choose_items, hashes, fit.assignments, rates)
    parts = run.map(pick_rows, rows, group.items, fit.assignments, block_starts(rows), wanted)
    described = run(
        describe_clusters,
        parts,
        tally,
        fit.metrics,
        features=reading.columns,
        axis=reading.axis,
        kind=kind,
        divisor=divisor,
        run_id=group.index,
    )
    tables = {name: Blocks([table], [len(table)]) for name, table in described.tables.items()}
    if kind.geographic:
        places = places_table(rows, fit.assignments, tally, run, group.index)
        tables["places"] = Blocks([places], [len(places)])
    limits = (model or described).usual_misfit
    levels = run.map(measure_levels, rows, group.items) if kind.has_shape and _has_dated_ids(group) else None
    of_ids = model.id_levels if model else None if levels is None else run(learn_id_levels, levels)
    assigned = tables["assignments"] = run.map(
        tabulate_assignments, group.items, fit.assignments, limits, levels, of_ids, run_id=group.index
    )
    size = max(min(vitals.SAMPLE_ITEMS // divisor, vitals.SAMPLE_CELLS // tally.moments.mean.shape[1]), 20)
    even = run(choose_items, hashes, fit.assignments, np.full(count + 1, size / rows.n_rows))
    measured = run(
        vitals.measure_vitals,
        run.map(pick_rows, rows, group.items, fit.assignments, block_starts(rows), even),
        labels=count,
        n_items=rows.n_rows,
        rejected=group.n_rejects,
        novel=sum(map(count_novel, assigned)),
        interval=reading.interval,
    )
    described = replace(described, vitals=measured, id_levels=of_ids)
    if isinstance(fit, PhaseFit):
        usual = None if model is None else model.usual_segments or UsualSegments.unknown(len(reading.columns))
        own, usual = sequence_tables(group, as_sequences(rows, group.offsets).offsets, fit, reading.columns, usual, run)
        return tables | own, replace(described, usual_segments=usual)
    return tables, described


def describe_fit(
    job: FitJob,
    method: str,
    kind: Kind,
    group: Group,
    rows: Blocks[Rows],
    fit: Fit,
    reading: Reading,
    run: Runner,
    params: dict[str, Any] | None = None,
    start: Start | None = None,
) -> GroupResult:
    """The run's tables, and the model to keep. `params` are the method's, if they are not the job's."""
    tables, described = describe_group(kind, group, rows, fit, reading, run)
    shares = described.sizes[:-1] / described.sizes.sum()
    # Defaults too, so that a later release's defaults cannot change what this model does.
    params = build_method(job.kind, method, job.params() if params is None else params).settings()
    model = JobModel(
        job.kind,
        method,
        job.method is not None,
        params,
        job.stored_options(),
        reading.recipe,
        reading.columns,
        kind.stored_scaling(),
        fit.model,
        shares,
        described.usual_misfit,
        start,
        described.usual_segments,
        described.vitals,
        described.id_levels,
    )
    scored = (candidate._asdict() | candidate.parts | {"run_id": group.index} for candidate in fit.candidates)
    tables["candidates"] = Blocks([from_rows("candidates", scored)], [len(fit.candidates)])
    notes = list(fit.notes)
    found, asked = int(np.count_nonzero(shares)), params.get("states") or params.get("n_clusters", "auto")
    if asked != "auto" and found not in as_range(asked):
        notes.append(Note("count", f"{asked} clusters were asked for, and {found} found."))
    return GroupResult(group, tables, described.sizes, notes, model, described.probe)
