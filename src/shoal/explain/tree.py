"""Searches for a small decision tree that gives rows their clusters.

A greedy tree spends its conditions badly, since it never takes one back. Here a random branch is grown afresh,
too large, and the whole tree is then pruned to the best that the budget allows. A change stays if it gains.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier

from shoal.explain.thresholds import roundest_between

MOST_CONDITIONS = 30  # About a screenful.
CONDITION_COST = 0.001  # The share of the rows that a condition must put right to be worth reading.
REGROWTHS = 60  # Four times as many gain under one row in a hundred.
COLUMNS_TRIED = 0.7  # The share that each split chooses from, so that another seed grows another tree.


@dataclass(frozen=True)
class Leaf:
    totals: np.ndarray  # The weight of its rows, by label.


@dataclass(frozen=True)
class Split:
    totals: np.ndarray
    column: int
    threshold: float  # Values up to it go low. Infinity parts the blanks from the rest.
    blanks_go_low: bool
    low: "Tree"
    high: "Tree"

    def goes_low(self, values: np.ndarray) -> np.ndarray:
        column = values[:, self.column]
        return np.where(np.isnan(column), self.blanks_go_low, column <= self.threshold)


Tree = Leaf | Split


@dataclass(frozen=True)
class Sample:
    values: np.ndarray  # (rows, columns), with NaN for a blank
    labels: np.ndarray  # From 0
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.values[rows], self.labels[rows], self.weights[rows])


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    if isinstance(tree, Split):
        yield from nodes(tree.low)
        yield from nodes(tree.high)


def count_conditions(tree: Tree) -> int:
    return sum(isinstance(node, Split) for node in nodes(tree))


def label_rows(tree: Tree, values: np.ndarray) -> np.ndarray:
    if isinstance(tree, Leaf):
        return np.full(len(values), tree.totals.argmax())
    return np.where(tree.goes_low(values), label_rows(tree.low, values), label_rows(tree.high, values))


def _grow(sample: Sample, n_labels: int, seed: int) -> Tree:
    grower = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=2 * MOST_CONDITIONS, max_features=COLUMNS_TRIED, random_state=seed
    )
    present, labels = np.unique(sample.labels, return_inverse=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # Clusters may well be that small.
        grown = grower.fit(sample.values, labels, sample.weights).tree_
    totals = np.zeros((grown.node_count, n_labels))
    totals[:, present] = grown.value[:, 0] * grown.weighted_n_node_samples[:, None]

    def branch(node: int) -> Tree:
        low, high = grown.children_left[node], grown.children_right[node]
        if low < 0:
            return Leaf(totals[node])
        test = int(grown.feature[node]), float(grown.threshold[node]), bool(grown.missing_go_to_left[node])
        return Split(totals[node], *test, branch(low), branch(high))

    return branch(0)


def _regrow(tree: Tree, branch: Tree, sample: Sample, seed: int) -> Tree:
    if tree is branch:
        return _grow(sample, len(tree.totals), seed)
    if isinstance(tree, Leaf):
        return tree
    low = tree.goes_low(sample.values)
    if any(node is branch for node in nodes(tree.low)):
        return replace(tree, low=_regrow(tree.low, branch, sample.take(low), seed))
    return replace(tree, high=_regrow(tree.high, branch, sample.take(~low), seed))


def _prunings(tree: Tree, costs: np.ndarray) -> list[tuple[float, Tree]]:
    """For 0, 1, 2... conditions: the best score and its pruning. A score is the weight put right, less the costs."""
    best: list[tuple[float, Tree]] = [(float(tree.totals.max()), Leaf(tree.totals))]
    if isinstance(tree, Split):
        lows, highs = _prunings(tree.low, costs), _prunings(tree.high, costs)
        for below in range(min(len(lows) + len(highs) - 1, MOST_CONDITIONS)):
            shares = range(max(0, below - len(highs) + 1), min(below, len(lows) - 1) + 1)
            score, share = max((lows[share][0] + highs[below - share][0], share) for share in shares)
            best.append((score - costs[tree.column], replace(tree, low=lows[share][1], high=highs[below - share][1])))
    return best


def _in_units(tree: Tree, ranked: Sample, values: np.ndarray) -> Tree:
    """Turn thresholds on ranks into round numbers that lose none of the rows that the tree gets right."""
    if isinstance(tree, Leaf):
        return tree
    goes_low = tree.goes_low(ranked.values)
    low = _in_units(tree.low, ranked.take(goes_low), values[goes_low])
    high = _in_units(tree.high, ranked.take(~goes_low), values[~goes_low])
    column = values[:, tree.column]
    below, above = goes_low & ~np.isnan(column), ~goes_low & ~np.isnan(column)
    if not above.any():
        return replace(tree, threshold=np.inf, low=low, high=high)
    right_if_low, right_if_high = (label_rows(side, values) == ranked.labels for side in (low, high))
    least = column[below & right_if_low & ~right_if_high].max(initial=column[below].min())
    most = column[above & right_if_high & ~right_if_low].min(initial=column[above].max())
    is_whole = bool((column[below | above] % 1 == 0).all())
    return replace(tree, threshold=roundest_between(least, most, is_whole), low=low, high=high)


def find_tree(sample: Sample, n_labels: int, prices: np.ndarray) -> Tree:
    """`prices` has for each column what a condition on it costs, in multiples of `CONDITION_COST`."""
    # scikit-learn rounds to float32, which would tie large values that differ little.
    ranked = replace(sample, values=rankdata(sample.values, "dense", axis=0, nan_policy="omit").astype(np.float32))
    random = np.random.default_rng(0)
    costs = CONDITION_COST * sample.weights.sum() * prices
    [(score, tree)] = _prunings(Leaf(np.bincount(sample.labels, sample.weights, n_labels)), costs)
    for seed in range(REGROWTHS):
        branches = list(nodes(tree))
        sizes = np.array([branch.totals.sum() for branch in branches])
        branch = branches[random.choice(len(branches), p=sizes / sizes.sum())]
        new_score, new_tree = max(_prunings(_regrow(tree, branch, ranked, seed), costs), key=itemgetter(0))
        if new_score > score:
            score, tree = new_score, new_tree
    return _in_units(tree, ranked, sample.values)
