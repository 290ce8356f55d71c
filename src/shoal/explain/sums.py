"""Short weighted sums of columns, for the borders between clusters that run across many columns."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from shoal.explain.tree import Sample

MOST_TERMS = 4  # What fits on a line.
MOST_SUMS = 10  # One for each pair of five clusters.


class Term(NamedTuple):
    column: int
    is_logarithm: bool  # Then it is ln(1 + |x|), which no value can make fail.
    weight: float = 1.0

    def of(self, values: np.ndarray) -> np.ndarray:
        column = values[:, self.column]
        return self.weight * (np.log1p(np.abs(column)) if self.is_logarithm else column)


Sum = list[Term]


def with_sums(values: np.ndarray, sums: list[Sum]) -> np.ndarray:
    """The sums follow the columns. One with a blank term is blank."""
    return np.column_stack([values, *(sum(term.of(values) for term in terms) for terms in sums)])


def _candidates(values: np.ndarray, amounts: list[int]) -> list[Term]:
    """Flags come only as they are, since their logarithms say the same."""
    positive = (column for column in amounts if not (values[:, column] < 0).any())
    logarithms = [Term(column, True) for column in positive if len(np.unique(values[:, column])) > 2]
    return [Term(column, False) for column in amounts] + logarithms


def _separating_sum(values: np.ndarray, is_first: np.ndarray, candidates: list[Term]) -> Sum:
    """Forward selection for a logistic regression, by the score test."""
    columns = np.ma.masked_invalid(np.column_stack([term.of(values) for term in candidates]))
    spread = columns.std(axis=0).filled(0)
    standard = ((columns - columns.mean(axis=0)) / spread).filled(0)
    chosen: list[int] = []
    chance, slopes = np.full(len(values), is_first.mean()), np.zeros(0)
    for _ in range(MOST_TERMS):
        root = np.sqrt(chance * (1 - chance))[:, None]
        known = np.column_stack([np.ones(len(values)), standard[:, chosen]])
        news = standard - known @ np.linalg.lstsq(known * root, standard * root)[0]
        # The 1 is the regression's own penalty. It also gives 0 to a column that adds nothing.
        score = ((is_first - chance) @ news) ** 2 / (((news * root) ** 2).sum(axis=0) + 1)
        if score.max() < np.log(len(values)):  # The price of a term under BIC.
            break
        chosen.append(int(score.argmax()))
        model = LogisticRegression(solver="newton-cholesky").fit(standard[:, chosen], is_first)
        chance, slopes = model.predict_proba(standard[:, chosen])[:, 1], model.coef_[0] / spread[chosen]
    weights = (float(f"{slope / slopes[0]:.2g}") for slope in slopes)
    return [candidates[place]._replace(weight=weight) for place, weight in zip(chosen, weights, strict=True)]


def find_sums(sample: Sample, given: np.ndarray, amounts: list[int]) -> list[Sum]:
    """One for each of the pairs of labels that `given` confuses most. Only the columns `amounts` are used."""
    wrong = given != sample.labels
    if not wrong.any():
        return []
    pairs, places = np.unique(np.sort([given[wrong], sample.labels[wrong]], axis=0), axis=1, return_inverse=True)
    worst = np.argsort(-np.bincount(places, sample.weights[wrong]), kind="stable")[:MOST_SUMS]
    candidates, sums = _candidates(sample.values, amounts), []
    for pair in pairs.T[worst] if candidates else []:
        both = sample.take(np.isin(sample.labels, pair))
        sums.append(_separating_sum(both.values, both.labels == pair[0], candidates))
    return [terms for terms in sums if len(terms) > 1]
