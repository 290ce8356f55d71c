"""Which numbers of clusters to try: every small one, larger ones while they gain, then those around the best."""

import numpy as np

FIRST_COUNTS = 11
PER_ROUND = 5


def first_counts(allowed: range, hills: int) -> list[int]:
    """`hills` is the number that the density shows."""
    return sorted({*allowed[:FIRST_COUNTS], *([hills] if hills in allowed else [])})


def next_counts(allowed: range, tried: set[int], best: int) -> list[int]:
    """None once the best count's neighbours are tried, and so is twice the best."""
    if max(tried) < min(2 * best, allowed[-1]):
        counts = np.geomspace(max(tried), min(2 * max(tried), allowed[-1]), PER_ROUND + 1)
    else:
        below = max((count for count in tried if count < best), default=best)
        above = min((count for count in tried if count > best), default=best)
        counts = np.r_[np.linspace(below, best, PER_ROUND // 2 + 2), np.linspace(best, above, PER_ROUND // 2 + 2)]
    return sorted(set(np.rint(counts).astype(int).tolist()) - tried)
