"""Finds rules that give a table's rows their clusters, and measures how often they are right."""

from dataclasses import dataclass

import numpy as np

from shoal.errors import InputError
from shoal.explain.fit import NOISE, Fit
from shoal.explain.tree import Leaf, Sample, Tree, count_conditions, find_tree, label_rows, nodes

FOLDS = 5
LEAST_SHARE = 0.01  # In the search a smaller cluster counts as this large, which pays for the conditions to find it.


@dataclass(frozen=True)
class Rules:
    tree: Tree
    clusters: list[int]  # The number of each of the tree's labels.
    agreement: float  # The share of the fit's rows that get their cluster,
    agreement_when_new: float  # and of rows that the search has not seen.
    saw_every_row: bool  # Then `agreement` is a count and not an estimate.

    @property
    def n_conditions(self) -> int:
        return count_conditions(self.tree)

    @property
    def clusters_given(self) -> set[int]:
        return {self.clusters[node.totals.argmax()] for node in nodes(self.tree) if isinstance(node, Leaf)}


def _right_when_held_out(sample: Sample, n_labels: int) -> np.ndarray:
    """For each row: whether a tree that was found without it gets it right."""
    # The rows come in random order, so dealing them out by label gives each fold its share of every cluster.
    folds = np.argsort(np.argsort(sample.labels, kind="stable")) % FOLDS
    right = np.zeros(len(folds), bool)
    for held_out in (folds == fold for fold in range(FOLDS)):
        if held_out.any() and not held_out.all():
            tree = find_tree(sample.take(~held_out), n_labels)
            right[held_out] = label_rows(tree, sample.values[held_out]) == sample.labels[held_out]
    return right


def find_rules(fit: Fit) -> Rules:
    if fit.kind != "points":
        raise InputError(f"--sql is for points: in a {fit.kind} job, one row does not settle its cluster")
    if fit.recipe.embedding:
        raise InputError("no short expression follows the clusters of an embedding: label new rows with shoal predict")
    values, found = fit.examples()
    clusters, labels, counts = np.unique(found, return_inverse=True, return_counts=True)
    size_of = fit.sizes | {NOISE: fit.n_noise}
    sizes = np.array([size_of[cluster] for cluster in clusters])
    # The sample has more than their share from small clusters, so its rows stand for unequal parts of the input.
    stands_for = (sizes / counts)[labels]
    emphasis = np.where(clusters == NOISE, sizes, np.maximum(sizes, LEAST_SHARE * fit.n_items))
    sample = Sample(values, labels, (emphasis / counts)[labels])
    tree = find_tree(sample, len(clusters))
    right, right_when_new = label_rows(tree, values) == labels, _right_when_held_out(sample, len(clusters))
    # Of the rows that a sampled row stands for, the search has seen one.
    agreement = (right.sum() + (stands_for - 1) @ right_when_new) / fit.n_items
    when_new = np.average(right_when_new, weights=stands_for)
    return Rules(tree, clusters.tolist(), float(agreement), float(when_new), len(labels) == fit.n_items)
