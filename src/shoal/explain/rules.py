"""Finds rules that give a table's rows their clusters, and measures how often they are right."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shoal.errors import InputError
from shoal.explain.fit import NOISE, Fit
from shoal.explain.sums import Sum, Term, find_sums, with_sums
from shoal.explain.tree import Leaf, Sample, Split, Tree, count_conditions, find_tree, label_rows, nodes

FOLDS = 5
LEAST_SHARE = 0.01  # In the search a smaller cluster counts as this large, which pays for the conditions to find it.
GOOD_ENOUGH = 0.92  # Nine rows in ten, with room for the estimate's error. Below it, sums are worth their length.
SUM_PRICE = 2  # A condition on a sum must gain as much as this many on single columns.


@dataclass(frozen=True)
class Rules:
    tree: Tree
    sums: list[Sum]  # The tree numbers them as columns, after the table's own.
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

    def terms_of(self, split: Split, width: int) -> Sum:
        """What a condition compares, in a table of `width` columns."""
        return self.sums[split.column - width] if split.column >= width else [Term(split.column, False)]


class _Found(NamedTuple):
    tree: Tree
    sums: list[Sum]

    def is_right(self, sample: Sample) -> np.ndarray:
        return np.asarray(label_rows(self.tree, with_sums(sample.values, self.sums)) == sample.labels)


def _search(sample: Sample, n_labels: int, sums: list[Sum]) -> _Found:
    prices = np.repeat([1, SUM_PRICE], [sample.values.shape[1], len(sums)])
    return _Found(find_tree(replace(sample, values=with_sums(sample.values, sums)), n_labels, prices), sums)


def _folds(labels: np.ndarray) -> list[np.ndarray]:
    """The rows to hold out in turn. They come in random order, so dealing them out by label shares out each cluster."""
    dealt = np.argsort(np.argsort(labels, kind="stable")) % FOLDS
    return [dealt == fold for fold in range(FOLDS) if 0 < np.count_nonzero(dealt == fold) < len(labels)]


def find_rules(fit: Fit) -> Rules:
    if fit.kind != "points":
        raise InputError(f"--sql is for points: in a {fit.kind} job, one row does not settle its cluster")
    if fit.recipe.embedding:
        raise InputError("no short expression follows the clusters of an embedding: label new rows with shoal predict")
    values, numbers = fit.examples()
    clusters, labels, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    size_of = fit.sizes | {NOISE: fit.n_noise}
    sizes = np.array([size_of[cluster] for cluster in clusters])
    # The sample has more than their share from small clusters, so its rows stand for unequal parts of the input.
    stands_for = (sizes / counts)[labels]
    emphasis = np.where(clusters == NOISE, sizes, np.maximum(sizes, LEAST_SHARE * fit.n_items))
    sample, folds = Sample(values, labels, (emphasis / counts)[labels]), _folds(labels)
    parts = [sample, *(sample.take(~held_out) for held_out in folds)]

    def measured(whole: _Found, *partial: _Found) -> Rules:
        right_when_new = np.zeros(len(labels))
        for found, held_out in zip(partial, folds, strict=True):
            right_when_new[held_out] = found.is_right(sample.take(held_out))
        # Of the rows that a sampled row stands for, the search has seen one.
        agreement = (whole.is_right(sample).sum() + (stands_for - 1) @ right_when_new) / fit.n_items
        when_new = np.average(right_when_new, weights=stands_for)
        return Rules(*whole, clusters.tolist(), float(agreement), float(when_new), len(labels) == fit.n_items)

    plain = [_search(part, len(clusters), []) for part in parts]
    rules = measured(*plain)
    if rules.agreement >= GOOD_ENOUGH:
        return rules
    amounts = [column for column, (_, level) in enumerate(fit.sources) if level is None]
    summed = (
        _search(part, len(clusters), find_sums(part, label_rows(found.tree, part.values), amounts))
        for part, found in zip(parts, plain, strict=True)
    )
    return max(rules, measured(*summed), key=lambda candidate: candidate.agreement)
