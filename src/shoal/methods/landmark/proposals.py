"""What a graph of landmarks proposes to the chooser: its own cuts, and slices by k-means."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shoal.engine.threads import in_threads
from shoal.methods.chooser import Proposal, choose
from shoal.methods.landmark.refined import GraphModel, Linked, Linker, assign_rows, graph_model
from shoal.methods.landmark.slices import assign_to_slices, slice_sample
from shoal.methods.results import Fit, ranked
from shoal.numerics.choice.drawing import draw_panel, find_closer_neighbours
from shoal.numerics.choice.panel import Panel
from shoal.numerics.density.hills import DensitySurvey
from shoal.numerics.graph.cuts import Grouping, group_landmarks
from shoal.numerics.graph.merging import MergeTree
from shoal.numerics.graph.spectral import Spectrum, embed_landmarks, solve_eigen
from shoal.numerics.neighbours.nearest import LandmarkIndex, find_nearest

MAX_RANK = 250  # Bounds the eigenvectors that are solved for.


def _rank_for(count: int) -> int:
    return min(3 * count, count + 50, MAX_RANK) + 10


def cut_graph(
    graph: np.ndarray,
    tree: MergeTree,
    spectrum: Spectrum,
    index: LandmarkIndex,
    rows: np.ndarray,
    *,
    counts: list[int],
    neighbors: int,
    seed: int,
) -> list[tuple[Grouping, np.ndarray]]:
    """For each count, the landmarks' clusters and their labels of (n, d) `rows`."""
    nearest = find_nearest(rows, index, neighbors)

    def cut(count: int) -> tuple[Grouping, np.ndarray]:
        rank = _rank_for(count)
        leading = replace(spectrum, values=spectrum.values[:rank], vectors=spectrum.vectors[:, :rank])
        grouping = group_landmarks(graph, tree, embed_landmarks(leading, count=count), count=count, seed=seed)
        return grouping, assign_rows(nearest, graph_model(index, neighbors, grouping)).labels

    return in_threads(cut, counts)


@dataclass(frozen=True)
class GraphProposer:
    method: str
    linker: Linker
    panel: Panel

    def __call__(self, counts: list[int]) -> list[Proposal[GraphModel]]:
        run, seed, linked = self.linker.run, self.linker.seed, self.linker.linked_for(counts[-1])
        index, neighbors, size = linked.placement.landmarks, linked.neighbors, len(linked.graph)
        counts = sorted({min(count, size) for count in counts})
        spectrum = run(solve_eigen, linked.graph, rank=_rank_for(counts[-1]))
        cuts = run(
            cut_graph,
            linked.graph,
            linked.tree,
            spectrum,
            index,
            self.panel.rows,
            counts=counts,
            neighbors=neighbors,
            seed=seed,
        )
        proposals = []
        for grouping, labels in cuts:
            finish = partial(self._finish, linked, graph_model(index, neighbors, grouping), spectrum)
            proposals.append(Proposal(self.method, "graph cut", int(grouping.labels.max()) + 1, labels, finish))
        whole = graph_model(index, neighbors, Grouping.of_one(size))
        for slices, labels in run(slice_sample, linked.placement.sample, self.panel, counts=counts, seed=seed):
            finish = partial(self._finish, linked, replace(whole, slices=slices), spectrum)
            proposals.append(Proposal(self.method, "k-means", len(slices.centres.landmarks), labels, finish))
        return proposals

    def _finish(self, linked: Linked, model: GraphModel, spectrum: Spectrum) -> Fit[GraphModel]:
        run = self.linker.run
        assignments = run.map(assign_rows, linked.placement.nearest, model)
        if model.slices is not None:
            assignments = run.map(assign_to_slices, self.linker.points, assignments, model.slices)
        return Fit(model, assignments, ranked("eigenvalue", spectrum.values))


def panel_for(linker: Linker, counts: range, *, varied: bool = False) -> tuple[Panel, DensitySurvey]:
    """`varied` rows are known to differ by more than noise: see `build_panel`."""
    placement, run = linker.linked_for(counts.start).placement, linker.run
    sample, groups = placement.sample, placement.small_groups
    panel, survey = draw_panel(sample, groups, run, counts=counts, seed=linker.seed, varied=varied)
    # Closer neighbours bear on how many clusters there are, and only where the valleys cannot tell.
    if len(counts) > 1 and len(sample.values) > len(panel.rows) and panel.valley_trust < 0.5:
        panel = run(find_closer_neighbours, panel, sample)
    return panel, survey


def fit_graph(method: str, linker: Linker, counts: range, *, varied: bool = False) -> Fit[GraphModel]:
    panel, _ = panel_for(linker, counts, varied=varied)
    return choose(panel, GraphProposer(method, linker, panel), counts, linker.points.n_rows, linker.run)
