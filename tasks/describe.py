"""Turns a method's labels into the run's tables."""

from dataclasses import asdict, dataclass, field

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks, Rows, block_starts
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.kinds.job_model import JobModel, Probe, build_method, novelty, usual_misfit
from shoal.methods.results import Assignment, Fit, Metric
from shoal.methods.sequences import PhaseFit, Sequences
from shoal.numerics.prepare.normalise import normalise
from shoal.numerics.prepare.scaling import Scaling, scale
from shoal.readers.batches import Axis, Reading
from shoal.schemas.arrow import from_columns, from_rows
from shoal.schemas.job import FitJob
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
from shoal.tasks.profiles import Tally, clusters_table, merge_tallies, places_table, profiles_table, tally_clusters
from shoal.tasks.scores import sample_scores, tally_scores
from shoal.tasks.segments import sequence_probe, sequence_tables

SAMPLE_ITEMS = 3000
SAMPLE_CELLS = 1 << 21
SCORED_ITEMS = 1500
STORED_CURVES = 8  # Per cluster.
STORED_CELLS = 100_000
GROUP_THRIFT = 5  # With --by, samples are this many times smaller.


@record
class Description:
    tables: dict[str, pa.Table]
    sizes: np.ndarray  # By label, then the unassigned.
    usual_misfit: np.ndarray
    probe: Probe


@dataclass(frozen=True)
class GroupResult:
    """One run's worth of results. Its clusters have the method's labels until the database numbers them."""

    group: Group
    tables: dict[str, Blocks[pa.Table]] = field(default_factory=dict)
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    notes: list[str] = field(default_factory=list)
    model: JobModel | None = None
    probe: Probe | None = None  # A fit has a probe; a prediction has `based_on` and `numbers`.
    based_on: int | None = None
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    error: str | None = None


def _sampling_rates(sizes: np.ndarray, width: int, thrift: int) -> np.ndarray:
    """In proportion to size, but enough of even the smallest cluster."""
    total = min(SAMPLE_ITEMS // thrift, SAMPLE_CELLS // width)
    quotas = np.maximum(total * sizes / sizes.sum(), np.clip(2 * total / len(sizes), 20, 200))
    return quotas / np.maximum(sizes, 1)


def _first_of_each(labels: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(labels == label)[:count] for label in np.unique(labels)])


def describe_clusters(
    parts: Blocks[Picked],
    tally: Tally,
    metrics: list[Metric],
    *,
    features: list[str],
    axis: Axis | None,
    scaling: Scaling | None,
    in_sequence: bool,
    thrift: int,
    run_id: int,
) -> Description:
    picked = shuffle_picked(join_picked(parts), in_sequence=in_sequence)
    curves, geographic = picked.values.ndim == 3, scaling is not None and scaling.geographic
    scores = tally_scores(tally)
    tables = {
        "clusters": clusters_table(tally, run_id),
        "profiles": profiles_table(tally, picked, features, axis, geographic, run_id),
    }
    if geographic:
        tables["places"] = places_table(tally, run_id)
    if curves or scaling is not None:
        scored = np.flatnonzero(picked.labels >= 0)[: SCORED_ITEMS // thrift]
        sample = Rows(picked.values[scored])
        seen = normalise(sample, mode="center-unit") if scaling is None else scale(sample, scaling)
        scores += sample_scores(seen.matrix, picked.labels[scored], tally.sizes)
        room = min(len(picked.labels), 0 if curves else STORED_CELLS // thrift // len(features))
        stored = np.union1d(_first_of_each(picked.labels, STORED_CURVES), np.arange(room))
        tables["examples"] = examples_table(picked.take(stored), run_id)
    given = {metric.name for metric in metrics}
    rows = [*metrics, *(score for score in scores if score.name not in given)]
    tables["metrics"] = from_rows("metrics", (asdict(metric) | {"run_id": run_id} for metric in rows))
    usual = usual_misfit(picked.misfit.astype(np.float64), picked.labels, len(tally.sizes) - 1)
    return Description(tables, tally.sizes, usual, Probe(picked.values, picked.labels))


def tabulate_assignments(items: Items, assignment: Assignment, usual: np.ndarray, *, run_id: int) -> pa.Table:
    verdict = {"cluster": cluster_column(assignment.labels), "confidence": assignment.confidence}
    columns = item_columns(items.table) | verdict | {"novelty": novelty(assignment, usual)}
    return from_columns("assignments", run_id, columns)


def describe(
    group: Group,
    rows: Blocks[Rows],
    fit: Fit,
    reading: Reading,
    run: Runner,
    *,
    scaling: Scaling | None = None,
    usual: np.ndarray | None = None,
) -> tuple[dict[str, Blocks[pa.Table]], Description]:
    """`rows` are in the user's units. A prediction passes its model's `usual` misfit."""
    count = max(1, *(int(block.labels.max()) + 1 for block in fit.assignments)) if usual is None else len(usual) - 1
    geographic, thrift = scaling is not None and scaling.geographic, 1 if group.key is None else GROUP_THRIFT
    tally = run.fold(tally_clusters, merge_tallies, rows, fit.assignments, count=count, geographic=geographic)
    rates = _sampling_rates(tally.sizes, tally.moments.mean.shape[1], thrift)
    in_sequence = group.offsets is not None
    hashes = run.map(hash_items, rows, fit.assignments, in_sequence=in_sequence)
    wanted = run(choose_items, hashes, fit.assignments, rates)
    parts = run.map(pick_rows, rows, group.items, fit.assignments, block_starts(rows), wanted)
    described = run(
        describe_clusters,
        parts,
        tally,
        fit.metrics,
        features=reading.columns,
        axis=reading.axis,
        scaling=scaling,
        in_sequence=in_sequence,
        thrift=thrift,
        run_id=group.index,
    )
    tables = {name: Blocks([table], [len(table)]) for name, table in described.tables.items()}
    limits = described.usual_misfit if usual is None else usual
    tables["assignments"] = run.map(tabulate_assignments, group.items, fit.assignments, limits, run_id=group.index)
    if isinstance(fit, PhaseFit) and group.offsets is not None:
        tables |= sequence_tables(group, group.offsets, fit, run)
    return tables, described


def fitted_result(
    job: FitJob,
    method: str,
    group: Group,
    rows: Blocks[Rows],
    fit: Fit,
    reading: Reading,
    run: Runner,
    scaling: Scaling | None = None,
) -> GroupResult:
    tables, described = describe(group, rows, fit, reading, run, scaling=scaling)
    options = job.read_options().model_dump(exclude_defaults=True, exclude={"input"})
    shares = described.sizes[:-1] / described.sizes.sum()
    # Defaults too, so that a later release's defaults cannot change what this model does.
    params = build_method(job.kind, method, job.params()).settings()
    model = JobModel(
        job.kind,
        method,
        job.method is not None,
        params,
        options,
        reading.recipe,
        reading.columns,
        scaling,
        fit.model,
        shares,
        described.usual_misfit,
    )
    probe = described.probe
    if group.offsets is not None:
        probe = sequence_probe(Sequences(rows, group.offsets), fit.assignments, run)
    found, asked = np.count_nonzero(shares), params.get("n_clusters", "auto")
    notes = [f"{asked} clusters were asked for, and {found} found."] if asked not in ("auto", found) else []
    return GroupResult(group, tables, described.sizes, fit.notes + notes, model, probe)
