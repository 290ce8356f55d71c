"""Finds a model's phases in any sequences. It ends a fit and is all of `predict`, so the two cannot disagree."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from shoal.engine.blocks import Blocks, block_starts
from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm import sweeps
from shoal.methods.ordered_fcm.cells import Cells, cell_widths, each_sequence, summarise_sequences
from shoal.methods.ordered_fcm.cuts import Cuts, join_cuts, runs_of
from shoal.methods.ordered_fcm.dynamic_programs import align, follow
from shoal.methods.ordered_fcm.episodes import split_episodes
from shoal.methods.ordered_fcm.exemplars import boundary_tolerance, vote_on_windows
from shoal.methods.ordered_fcm.model import PhaseModel
from shoal.methods.ordered_fcm.phases import PhaseParameters, cost_cells
from shoal.methods.ordered_fcm.ramps import meet_lines
from shoal.methods.ordered_fcm.readings import Readings
from shoal.methods.sequences import PhaseFit, Segments, list_segments


def _cheapest_cuts(costed: Iterable[Cells], offsets: np.ndarray, model: PhaseModel) -> Cuts:
    owners, shortest, cost = model.owners, model.shortest, model.change_cost

    def cut(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        if model.order == "fixed":
            return align(cells.values, cells.edges, owners, shortest=shortest, skip_cost=cost), np.arange(len(owners))
        return runs_of(follow(cells.values, owners, change_cost=cost), cells.edges, owners, shortest)

    return join_cuts(map(cut, costed), offsets, owners)


def align_levels(costed: Blocks[Cells], offsets: np.ndarray, model: PhaseModel) -> Cuts:
    """To the nearest cell."""
    return _cheapest_cuts(each_sequence(costed, offsets, np.flatnonzero(np.diff(offsets))), offsets, model)


def sharpen_corners(cells: Blocks[Cells], offsets: np.ndarray, cuts: Cuts, model: PhaseModel) -> Cuts:
    """Stairs say only roughly where a ramp ends, since the last is much like the level after it."""
    edges, heads, filled = cuts.edges.copy(), np.r_[cuts.heads, len(cuts.piece)], np.flatnonzero(np.diff(offsets))
    ramps, weights = np.bincount(model.owners) > 1, model.phases.weights / model.phases.variances
    firsts = cuts.sequence[heads[:-1]].searchsorted(np.r_[filled, len(offsets)])
    for own, (first, last) in zip(each_sequence(cells, offsets, filled), pairwise(firsts), strict=True):
        bounds = heads[first : last + 1]
        marks, times = own.edges.searchsorted(edges[bounds]), (own.edges[:-1] + own.edges[1:]) / 2
        meet_lines(own.values, times, marks, ramps[cuts.phase[bounds[:-1]]], weights[cuts.piece[bounds[:-1]]])
        for (head, stop), ends in zip(pairwise(bounds), pairwise(own.edges[marks]), strict=True):
            edges[head:stop] = np.r_[ends[0], edges[head + 1 : stop].clip(*ends)]
    return cuts.moved_to(edges)


def align_patterns(readings: Blocks[Readings], offsets: np.ndarray, model: PhaseModel) -> Cuts:
    assert model.exemplars is not None
    return _cheapest_cuts(vote_on_windows(readings, offsets, model.exemplars, model.count), offsets, model)


def _cut_roughly(
    model: PhaseModel, offsets: np.ndarray, readings: Blocks[Readings], cells: Blocks[Cells] | None, run: Runner
) -> tuple[Cuts, PhaseParameters, np.ndarray]:
    """Also the pieces, and how far from the truth each sequence's cuts may be."""
    if (exemplars := model.exemplars) is not None:
        tolerance = boundary_tolerance(np.diff(offsets), exemplars.windowing, exemplars.bins)
        return run(align_patterns, readings, offsets, model), model.phases, tolerance
    if cells is None:
        cells = summarise_sequences(readings, offsets, model.calibration.noise, run, rule=model.cells)
    tolerance = 2 * (cell_widths(offsets, model.cells) - 1)
    if model.order == "episodes":
        cuts, pieces = run(
            split_episodes, cells, offsets, model.phases, penalty=model.change_cost, shortest=model.shortest
        )
        return cuts, pieces, tolerance
    cuts = run(align_levels, run.map(cost_cells, cells, model.phases), offsets, model)
    if len(model.owners) > model.count:
        cuts = run(sharpen_corners, cells, offsets, cuts, model)
    return cuts, model.phases, tolerance


def _segments(cuts: Cuts, labels: np.ndarray, zones: np.ndarray, model: PhaseModel) -> Segments:
    heads = cuts.heads
    sequence = cuts.sequence[heads]
    places = cuts.phase[heads] if model.order == "fixed" else np.arange(len(heads)) - sequence.searchsorted(sequence)
    return list_segments(sequence, places, labels[heads], cuts.edges[np.r_[heads, -1]], zones[heads])


def assign_phases(
    model: PhaseModel, offsets: np.ndarray, readings: Blocks[Readings], cells: Blocks[Cells] | None, run: Runner
) -> PhaseFit[PhaseModel]:
    """`cells` are the readings' by the model's rule, if they are at hand."""
    cuts, pieces, tolerance = _cut_roughly(model, offsets, readings, cells, run)
    # Episodes beyond as many as the fit had take the last label.
    labels = model.labels.take(cuts.phase if model.order == "episodes" else model.owners, mode="clip")
    frames, now = sweeps.frame_boundaries(cuts, tolerance)
    weighed = run.map(sweeps.weigh_boundaries, readings, offsets, frames, now, pieces)
    cuts = run(sweeps.place_boundaries, weighed, cuts, frames, now, shortest=model.shortest)
    # No sample is shared across a phase that is left out.
    following = np.diff(cuts.phase) == 1 if model.order == "fixed" else True
    halves = sweeps.halve_segments(cuts, cuts.continues & following & (np.diff(labels[cuts.piece]) != 0))
    starts = block_starts(readings)
    swept = run.map(sweeps.sweep_halves, readings, offsets, halves, pieces, fuzzifier=model.fuzzifier)
    transitions = run(sweeps.find_transitions, swept, halves)
    memberships = run.map(sweeps.share_samples, swept, starts, transitions, labels)
    return PhaseFit(
        model,
        run.map(sweeps.assign_samples, swept, memberships, starts, halves, labels),
        segments=_segments(cuts, labels[cuts.piece], sweeps.transition_zones(transitions), model),
        memberships=memberships,
    )
