"""What a graph of landmarks proposes to the chooser: its own cuts, and slices by k-means."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shoal.engine.threads import in_threads
from shoal.methods.chooser import Proposal
from shoal.methods.interior import learn_interior
from shoal.methods.landmark.refined import GraphModel, Linked, Linker, assign_rows, graph_model, label_rows
from shoal.methods.landmark.resumed import resume_cuts, resume_slices
from shoal.methods.landmark.slices import Slicing, assign_to_slices, settle_slices, slice_sample
from shoal.methods.results import Fit, ranked
from shoal.numerics.choice.drawing import draw_panel, find_closer_neighbours
from shoal.numerics.choice.panel import Panel
from shoal.numerics.density.hills import DensitySurvey
from shoal.numerics.graph.cuts import Grouping, group_landmarks
from shoal.numerics.graph.merging import MergeTree
from shoal.numerics.graph.spectral import Spectrum, embed_landmarks, solve_eigen
from shoal.numerics.neighbours.cover import Cover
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
    with_slices: bool = True

    def __call__(self, counts: list[int]) -> list[Proposal[GraphModel]]:
        run, seed, linked = self.linker.run, self.linker.seed, self.linker.linked_for(counts[-1])
        index, neighbors, sample = linked.placement.landmarks, linked.neighbors, linked.placement.sample
        graph, panel = linked.graph, self.panel
        counts = sorted({min(count, len(graph)) for count in counts})
        spectrum = run(solve_eigen, graph, rank=_rank_for(counts[-1]))
        resumes = panel.earlier_count > 0 and not {panel.earlier_count, panel.earlier_count + 1}.isdisjoint(counts)

        def by_cut(source: str, grouping: Grouping, labels: np.ndarray) -> Proposal[GraphModel]:
            finish = partial(self._finish, linked, spectrum, grouping, None)
            return Proposal(self.method, source, int(grouping.labels.max()) + 1, labels, finish)

        def by_slices(source: str, slicing: Slicing) -> Proposal[GraphModel]:
            finish = partial(self._finish, linked, spectrum, Grouping.of_one(len(graph)), slicing)
            return Proposal(self.method, source, slicing.count, slicing.labels, finish)

        cuts = run(
            cut_graph, graph, linked.tree, spectrum, index, panel.rows, counts=counts, neighbors=neighbors, seed=seed
        )
        proposals = [by_cut("graph cut", *cut) for cut in cuts]
        if resumes:
            cuts = run(resume_cuts, graph, index, panel, counts=counts, neighbors=neighbors)
            proposals += [by_cut("resumed graph cut", *cut) for cut in cuts]
        if self.with_slices:
            proposals += [
                by_slices("k-means", one) for one in run(slice_sample, sample, panel, counts=counts, seed=seed)
            ]
        if self.with_slices and resumes:
            resumed = run(resume_slices, sample, panel, counts=counts, seed=seed)
            proposals += [by_slices("resumed k-means", one) for one in resumed]
        return proposals

    def _finish(
        self, linked: Linked, spectrum: Spectrum, grouping: Grouping, slicing: Slicing | None
    ) -> Fit[GraphModel]:
        run, placement = self.linker.run, linked.placement
        model = graph_model(placement.landmarks, linked.neighbors, grouping)
        if slicing is not None:
            model = replace(model, slices=run(settle_slices, placement.sample, slicing))
        if isinstance(placement.nearest, Cover):
            verdicts = run(assign_rows, placement.sample_nearest, model)
            model = replace(model, interior=run(learn_interior, placement.sample.values, verdicts, placement.nearest))
            assignments = label_rows(model, self.linker.points, run)
        else:
            assignments = run.map(assign_rows, placement.nearest, replace(model, slices=None))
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
