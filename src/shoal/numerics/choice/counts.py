"""Which numbers of clusters to try: those near the hills', all small ones, larger ones while they gain, then more."""

import numpy as np

FIRST_COUNTS = 11
PER_ROUND = 5


def first_counts(allowed: range, hills: int) -> list[int]:
    """`hills` is the number that the density shows."""
    if hills > 1 and hills in allowed:
        return sorted({count for count in (1, hills - 1, hills, hills + 1) if count in allowed})
    return list(allowed[:FIRST_COUNTS])


def next_counts(allowed: range, tried: set[int], best: int) -> list[int]:
    """None once the small counts are tried, the best count's neighbours, and twice the best."""
    if small := [count for count in allowed[:FIRST_COUNTS] if count not in tried]:
        return small
    if max(tried) < min(2 * best, allowed[-1]):
        counts = np.geomspace(max(tried), min(2 * max(tried), allowed[-1]), PER_ROUND + 1)
    else:
        below = max((count for count in tried if count < best), default=best)
        above = min((count for count in tried if count > best), default=best)
        counts = np.r_[np.linspace(below, best, PER_ROUND // 2 + 2), np.linspace(best, above, PER_ROUND // 2 + 2)]
    return sorted(set(np.rint(counts).astype(int).tolist()) - tried)
