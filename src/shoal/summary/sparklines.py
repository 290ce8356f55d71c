"""A cluster's profile as one line of bars. Each function gives a heading, and a line for each label."""

import numpy as np
import pandas as pd

BARS = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 32
NAMED_FEATURES = 4


def sparkline(values: np.ndarray, low: float, high: float) -> str:
    if len(values) > SPARK_WIDTH:
        values = np.array([part.mean() for part in np.array_split(values, SPARK_WIDTH)])
    if high - low <= 1e-9 * abs(high):
        return BARS[0] * len(values)
    levels = np.clip((values - low) / (high - low) * len(BARS), 0, len(BARS) - 1).astype(int)
    return "".join(BARS[level] for level in levels)


def curve_sparklines(profiles: pd.DataFrame, features: list[str]) -> tuple[str, dict[int, str]]:
    """The mean curve of the first channel."""
    first_channel = profiles[profiles["feature"] == features[0]]
    curves = {label: rows["mean"].to_numpy() for label, rows in first_channel.groupby("cluster")}
    return f"typical {features[0]}", {label: sparkline(mean, mean.min(), mean.max()) for label, mean in curves.items()}


def column_sparklines(profiles: pd.DataFrame, features: list[str]) -> tuple[str, dict[int, str]]:
    """Each column's mean against the other clusters'."""
    feature = profiles["feature"]
    # Brought near 1 by a power of two, which is exact: the square of a tiny value would underflow to 0.
    _, exponent = np.frexp(profiles[["mean", "spread"]].abs().max(axis=1).groupby(feature).transform("max"))
    mean, spread = np.ldexp(profiles["mean"], -exponent), np.ldexp(profiles["spread"], -exponent)
    unit = mean.groupby(feature).transform("std").fillna(0) + spread.groupby(feature).transform("mean")
    scores = ((mean - mean.groupby(feature).transform("mean")) / unit).replace([np.nan, np.inf, -np.inf], 0)
    heading = ", ".join(features[:NAMED_FEATURES])
    if len(features) > NAMED_FEATURES:
        heading += ", ..."
    return heading, {label: sparkline(own.to_numpy(), -1, 1) for label, own in scores.groupby(profiles["cluster"])}
