"""Chooses the few columns that set each cluster apart."""

from typing import Literal, NamedTuple

import numpy as np

MOST_TRAITS = 3
MOST_RIVALS = 60  # A cluster is compared with the largest others, or the work would grow with the count squared.
LEAST_SPREAD = 0.1  # Of the range of the clusters' means. Without it, one column of flags would say everything.
LEAST_GAIN = 0.2  # What two means half a standard deviation apart would take off the overlap.
LEAST_LEAN = 1 / 3  # High or low means beyond twice as many rows on one side as on the other.


class Trait(NamedTuple):
    feature: int
    side: Literal["high", "low", "middling"]


def choose_traits(
    mean: np.ndarray, spread: np.ndarray, sizes: np.ndarray, sources: np.ndarray, is_category: np.ndarray
) -> list[list[Trait]]:
    """For each cluster, strongest first. `mean` and `spread` are (clusters, features).

    Each trait is the one that best parts the cluster from those that the earlier traits leave it confused with.
    Features with the same number in `sources` are one column of the input, which gives one trait at most.
    """
    lowest, highest = np.fmin.reduce(mean), np.fmax.reduce(mean)
    span = np.where(highest - lowest > 1e-12 * np.abs(highest), highest - lowest, np.nan)  # Less is rounding.
    centre, width = (mean - lowest) / span, np.hypot(spread / span, LEAST_SPREAD)
    largest = np.argsort(-sizes, kind="stable")[:MOST_RIVALS]

    def traits_of(own: int) -> list[Trait]:
        rivals = largest[largest != own]
        gap = np.nan_to_num((centre[own] - centre[rivals]) * np.sqrt(2) / np.hypot(width[own], width[rivals]))
        overlap = 1 / (1 + gap**2)
        parted = sizes[rivals, None] * (1 - overlap)
        lean = (np.sign(gap) * parted).sum(axis=0) / np.maximum(parted.sum(axis=0), 1e-300)
        allowed = ~is_category | (lean > 0)  # A cluster is known by the categories that it has.
        confused, traits = sizes[rivals].astype(float), list[Trait]()
        while len(traits) < MOST_TRAITS and len(rivals):
            gain = allowed * (1 - confused @ overlap / confused.sum())
            best = int(gain.argmax())
            if gain[best] < LEAST_GAIN:
                break
            is_clear = abs(lean[best]) >= LEAST_LEAN
            traits.append(Trait(best, ("high" if lean[best] > 0 else "low") if is_clear else "middling"))
            confused, allowed = confused * overlap[:, best], allowed & (sources != sources[best])
        return traits

    return [traits_of(own) for own in range(len(sizes))]
