"""The chain's stages, and the steps in each. Prefect shows a task's stage as its tag.

An entry is a step, or a module or package that stands for all of its steps. The narrowest entry wins.
Each method's table imports late, so that a command loads only the method that it uses.
"""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, Literal

from shoal.methods import curves, interior, points
from shoal.numerics import choice, density, graph, neighbours, prepare, sampling
from shoal.numerics.spots import discs, lattice, linking, scan
from shoal.readers.assemble import shares
from shoal.tasks import describe, deviations, examples, ingest, persist, places, profiles, segments, validate, vitals

Stage = Literal["ingest", "prepare", "matrix", "solve", "assign", "describe", "validate", "persist"]
Step = Callable[..., Any]
Stages = dict[Stage, list[Step | ModuleType]]


def _shared() -> Stages:
    return {
        "ingest": [ingest, shares],
        "prepare": [prepare, sampling, curves.flatten_curves, curves.only_shaped],
        "matrix": [neighbours, lattice],
        "solve": [graph, density, choice, scan, linking],
        "assign": [discs, interior, curves.set_flat_apart, points.number_clusters],
        "describe": [describe, deviations, examples, places, profiles, segments, vitals],
        "validate": [validate],
        "persist": [persist],
    }


def _shape() -> Stages:
    """Describes each curve by features, and clusters those as `_landmark` does."""
    from shoal.methods.landmark.refined import assign_rows, build_affinity
    from shoal.methods.shape import features, sizes, view
    from shoal.numerics.graph.spectral import solve_eigen

    return {
        "prepare": [features, sizes, view],
        "matrix": [build_affinity],
        "solve": [solve_eigen],
        "assign": [assign_rows],
    }


def _inner_product() -> Stages:
    from shoal.methods.inner_product import method, refined

    return {
        "prepare": [refined.choose_centring],
        "matrix": [method.gram_matrix, method.gram_matrix_by_curve],
        "solve": [method.solve_gram, refined],
        "assign": [method.assign],
    }


def _landmark() -> Stages:
    from shoal.methods.landmark import patent, proposals, refined, resumed, slices
    from shoal.numerics.graph.spectral import solve_eigen

    return {
        "matrix": [
            refined.build_affinity,
            refined.sharpen_affinity,
            patent.sum_distances,
            patent.build_patent_affinity,
        ],
        "solve": [
            solve_eigen,
            proposals.cut_graph,
            slices.slice_sample,
            slices.settle_slices,
            resumed,
            patent.embedding_basis,
            patent.embed_rows,
            patent.cluster_embedding,
        ],
        "assign": [
            refined.assign_rows,
            slices.assign_to_slices,
            refined.label_block,
            patent.assign_to_centres,
            patent.label_patent_block,
        ],
    }


def _propagation() -> Stages:
    from shoal.methods.propagation import graph, labels, patent, proposals
    from shoal.numerics.graph.spectral import solve_eigen

    return {
        "prepare": [patent.gather_rows],
        "matrix": [graph.propagate_affinity, graph, patent],
        "solve": [solve_eigen, proposals.cut_spectrum, patent.cluster_rows],
        "assign": [labels.assign_to_landmarks, proposals.label_nearest],
    }


def _data_field() -> Stages:
    """Its matrix is the potential on a grid. It has no eigenproblem: clusters grow from the potential's peaks."""
    from shoal.methods.data_field import grid, patent, refined, spots
    from shoal.numerics.density.valleys import grow_clusters

    return {
        "prepare": [patent.measure_box, patent.choose_parts],
        "matrix": [grid, refined.compute_field, patent.count_box_cells, patent.compute_whole_field],
        "solve": [grow_clusters, refined.grade_cells, patent],
        "assign": [refined.assign_to_cells, spots, patent.assign_to_box_cells],
    }


def _ordered_fcm() -> Stages:
    """Its matrix is the cost of each stretch in each phase. Dynamic programming and fuzzy sweeps solve it."""
    from shoal.methods.ordered_fcm import (
        analysis,
        assigning,
        cells,
        choice,
        context,
        episodes,
        exemplars,
        patent,
        phases,
        ranking,
        readings,
        states,
        sweeps,
    )  # fmt: skip

    return {
        "prepare": [ranking, readings, context, cells, analysis.collect_examples, patent.fill_gaps],
        "matrix": [analysis, phases.cost_cells, choice, states.level_distances, states.pattern_distances],
        "solve": [
            analysis.split_by_level,
            analysis.split_by_pattern,
            phases,
            exemplars,
            episodes,
            states,
            assigning,
            sweeps,
            patent,
        ],
        "assign": [sweeps.share_samples, sweeps.assign_samples, patent.assign_swept],
    }


METHOD_STAGES: dict[str, Callable[[], Stages]] = {
    "shoal.methods.shape": _shape,
    "shoal.methods.inner_product": _inner_product,
    "shoal.methods.landmark": _landmark,
    "shoal.methods.propagation": _propagation,
    "shoal.methods.data_field": _data_field,
    "shoal.methods.ordered_fcm": _ordered_fcm,
}


def _dotted_name(entry: Step | ModuleType) -> str:
    return entry.__name__ if isinstance(entry, ModuleType) else f"{entry.__module__}.{entry.__name__}"


@cache
def _stages_by_name(package: str) -> dict[str, Stage]:
    stages = METHOD_STAGES.get(package, _shared)()
    return {_dotted_name(entry): stage for stage, entries in stages.items() for entry in entries}


def stage_of(step: Step) -> Stage:
    stages = _stages_by_name(step.__module__.rpartition(".")[0])
    name = _dotted_name(step)
    while name:
        if name in stages:
            return stages[name]
        name = name.rpartition(".")[0]
    raise LookupError(f"the step {_dotted_name(step)} has no stage: add it to flows/stages.py")
