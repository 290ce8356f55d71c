"""The tables that only sequences have."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks, block_starts, rows_by_block
from shoal.engine.runner import Runner
from shoal.kinds.job_model import Probe, UsualSegments
from shoal.methods.ordered_fcm.ranking import rank_sequences
from shoal.methods.results import Assignment
from shoal.methods.sequences import Memberships, PhaseFit, Segments, Sequences
from shoal.schemas.arrow import from_columns
from shoal.tasks.deviations import measure_segments, score_segments
from shoal.tasks.examples import Picked, examples_table, join_picked, pick_rows
from shoal.tasks.ingest import Group, Items

TRACED_SEQUENCES = 12
TRACED_SAMPLES = 3000  # Over those sequences.
PROBE_SAMPLES = 200_000
PROBE_CELLS = 1 << 25


def tabulate_memberships(items: Items, assignment: Assignment, shares: Memberships, *, run_id: int) -> pa.Table:
    shared = (shares.other >= 0) & (shares.share < 1)
    rows = np.repeat(np.arange(len(shared)), 1 + shared)
    second = np.r_[False, rows[1:] == rows[:-1]]
    columns = {
        "item": items.table["item"].take(rows),
        "cluster": np.where(second, shares.other[rows], assignment.labels[rows]),
        "membership": np.where(second, 1 - shares.share[rows], shares.share[rows]),
    }
    return from_columns("memberships", run_id, columns)


def _traced_rows(offsets: np.ndarray) -> np.ndarray:
    starts, stops = offsets[:-1][:TRACED_SEQUENCES], offsets[1:][:TRACED_SEQUENCES]
    steps = -(-(stops - starts) * len(starts) // TRACED_SAMPLES)
    return np.concatenate([np.arange(*span) for span in zip(starts, stops, steps, strict=True)])


def tabulate_segments(
    parts: Blocks[Picked], segments: Segments, offsets: np.ndarray, *, run_id: int
) -> dict[str, pa.Table]:
    picked = join_picked(parts)

    def lookup(rows: np.ndarray, item: str, at: str, time: str) -> dict[str, pa.Array]:
        places = pa.array(np.searchsorted(picked.rows, rows), mask=rows < 0)
        items, times = picked.items.take(places), pa.array(picked.times, from_pandas=True).take(places)
        return {"item_id": items["item_id"], item: items["item"], at: items["observed_at"], time: times}

    columns = (
        lookup(segments.transition_first, "transition_first_item", "transition_start_at", "transition_start_time")
        | lookup(segments.transition_last, "transition_last_item", "transition_end_at", "transition_end_time")
        | lookup(segments.last, "last_item", "end_at", "end_time")
        | lookup(segments.first, "first_item", "start_at", "start_time")
    )
    phases = {"cluster": segments.label, "phase": segments.phase, "n_items": segments.last - segments.first + 1}
    trace = picked.take(np.searchsorted(picked.rows, _traced_rows(offsets)))
    places = trace.rows - offsets[np.searchsorted(offsets, trace.rows, side="right") - 1]
    trace = replace(trace, times=np.where(np.isnan(trace.times), places, trace.times))
    return {"segments": from_columns("segments", run_id, columns | phases), "examples": examples_table(trace, run_id)}


def sequence_tables(
    group: Group, offsets: np.ndarray, fit: PhaseFit, features: list[str], usual: UsualSegments | None, run: Runner
) -> tuple[dict[str, Blocks[pa.Table]], UsualSegments]:
    """A prediction passes what is `usual`, and a fit learns it."""
    found, starts = fit.segments, block_starts(group.data)
    edges = np.concatenate([found.first, found.last, found.transition_first, found.transition_last])
    wanted = np.union1d(edges[edges >= 0], _traced_rows(offsets))
    parts = run.map(pick_rows, group.data, group.items, fit.assignments, starts, wanted)
    small = run(tabulate_segments, parts, found, offsets, run_id=group.index)
    measured = run.map(measure_segments, group.data, starts, found.first)
    scored, usual = run(
        score_segments, measured, found, small["segments"], usual, features=features, run_id=group.index
    )
    small = small | {"deviations": scored}
    memberships = run.map(tabulate_memberships, group.items, fit.assignments, fit.memberships, run_id=group.index)
    return {name: Blocks([table], [len(table)]) for name, table in small.items()} | {"memberships": memberships}, usual


def sequence_probe(sequences: Sequences, assignments: Blocks[Assignment], run: Runner) -> Probe:
    """Some sequences, whole. One too long to keep is thinned, which preserves its levels."""
    samples, offsets, ranking = sequences.samples, sequences.offsets, rank_sequences(sequences, run)
    totals = np.diff(offsets)[ranking].cumsum()
    count = max(1, totals.searchsorted(PROBE_SAMPLES, side="right"))
    stride = -(-int(totals[count - 1]) * samples[0].values.shape[1] // PROBE_CELLS)
    kept = [np.arange(offsets[index], offsets[index + 1], stride) for index in np.sort(ranking[:count])]
    values, labels = [], []
    for index, rows in enumerate(rows_by_block(samples, np.concatenate(kept))):
        if len(rows):
            values.append(samples[index].values[rows])
            labels.append(assignments[index].labels[rows])
    return Probe(np.concatenate(values), np.concatenate(labels), np.cumsum([0, *map(len, kept)]))
