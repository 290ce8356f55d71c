"""How a fleet's curves are shared among the clusters, day by day or week by week."""

import numpy as np

from shoal.report.chart import FULL_WIDTH, Chart
from shoal.report.palette import NOISE, style_of
from shoal.report.ticks import Ruler, date_ruler

DAY = 86400
MOST_BARS = 190  # More dates are pooled.
MOST_BANDS = 18  # As many as there are colours. The smaller clusters share the band of the noise.
SHARE_TICKS = [(share / 100, f"{share}%") for share in range(0, 101, 25)]


def draw_shares(days: np.ndarray, clusters: np.ndarray, counts: np.ndarray, step: int) -> Chart:
    """`counts` curves of `clusters` start on `days` since 1970, and last `step` days."""
    width = step * (1 + int(np.ptp(days)) // step // MOST_BARS)
    starts, bars = np.unique(days - (days - days.min()) % width, return_inverse=True)
    numbers, owners = np.unique(clusters, return_inverse=True)
    largest = numbers[np.argsort(-np.bincount(owners, counts), kind="stable")[:MOST_BANDS]]
    numbers, bands = np.unique(np.where(np.isin(clusters, largest), clusters, NOISE), return_inverse=True)
    shares = np.zeros((len(numbers), len(starts)))
    np.add.at(shares, (bands, bars), counts)
    shares /= shares.sum(axis=0)
    ends = np.column_stack([starts, starts + width]) * float(DAY)
    across, down = date_ruler(ends[0, 0], ends[-1, 1]), Ruler(0, 1, "", lambda *_: SHARE_TICKS)
    chart = Chart("The clusters' shares over time", across, down, (FULL_WIDTH, 340))
    unbroken = np.split(np.arange(len(starts)), np.flatnonzero(np.diff(starts) > width) + 1)
    for number, own, top in zip(numbers.tolist(), shares, shares.cumsum(axis=0), strict=True):
        for part in unbroken:
            low, high = (top - own)[part].repeat(2), top[part].repeat(2)
            chart.band(ends[part].ravel(), low, high, style_of(number).fill, 1.0)
        if number != NOISE:
            chart.badge(ends[own.argmax()].mean(), (top - own / 2)[own.argmax()], number)
    return chart
