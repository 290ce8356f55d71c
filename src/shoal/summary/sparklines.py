"""Each cluster's mean curve as one line of bars, with its total and its peak."""

import numpy as np
import pandas as pd

from shoal.wording import NOTHING, clock_time, number, percent

BARS = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 32
MOST_CHANNELS = 4


def sparkline(values: np.ndarray, low: float, high: float) -> str:
    if len(values) > SPARK_WIDTH:
        values = np.array([part.mean() for part in np.array_split(values, SPARK_WIDTH)])
    if high - low <= 1e-9 * abs(high):
        return BARS[0] * len(values)
    levels = np.clip((values - low) / (high - low) * len(BARS), 0, len(BARS) - 1).astype(int)
    return "".join(BARS[level] for level in levels)


def telling_channels(profiles: pd.DataFrame, features: list[str]) -> list[str]:
    """Those that the clusters explain most of, in the input's order."""
    between = profiles.groupby(["feature", "position"])["mean"].var(ddof=0).groupby("feature").mean()
    within = (profiles["spread"] ** 2).groupby(profiles["feature"]).mean()
    explained = (between / (between + within)).dropna().nlargest(MOST_CHANNELS)
    return [feature for feature in features if feature in explained.index] or features[:1]


def curve_cells(
    profiles: pd.DataFrame, totals: pd.DataFrame | None, features: list[str], period: str
) -> tuple[list[str], dict[int, list[list[str]]]]:
    """Headings, and for each label a row of cells for each channel that matters."""
    channels = telling_channels(profiles, features)
    named = len(channels) > 1
    headings = ["column"] * named
    if totals is not None:
        headings += [f"usual {period}", "of total", "peak"]
        totals = totals.set_index(["cluster", "feature"])
    rows: dict[int, list[list[str]]] = {}
    for (label, feature), curve in profiles[profiles["feature"].isin(channels)].groupby(
        ["cluster", "feature"], sort=False
    ):
        cells, mean = [feature] * named, curve["mean"].to_numpy()
        if totals is not None:
            usual, share, peak = totals.loc[(label, feature), ["usual_total", "share", "peak_hour"]]
            cells += [number(usual), NOTHING if np.isnan(share) else percent(share), clock_time(peak, period)]
        rows.setdefault(label, []).append([*cells, sparkline(mean, mean.min(), mean.max())])
    return [*headings, "typical curve" if named else f"typical {channels[0]}"], rows
