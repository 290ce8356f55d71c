"""A cluster's mean curve as one line of bars."""

import numpy as np
import pandas as pd

BARS = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 32


def sparkline(values: np.ndarray, low: float, high: float) -> str:
    if len(values) > SPARK_WIDTH:
        values = np.array([part.mean() for part in np.array_split(values, SPARK_WIDTH)])
    if high - low <= 1e-9 * abs(high):
        return BARS[0] * len(values)
    levels = np.clip((values - low) / (high - low) * len(BARS), 0, len(BARS) - 1).astype(int)
    return "".join(BARS[level] for level in levels)


def curve_sparklines(profiles: pd.DataFrame, features: list[str]) -> tuple[str, dict[int, str]]:
    """A heading, and for each label the mean curve of the first channel."""
    first_channel = profiles[profiles["feature"] == features[0]]
    curves = {label: rows["mean"].to_numpy() for label, rows in first_channel.groupby("cluster")}
    return f"typical {features[0]}", {label: sparkline(mean, mean.min(), mean.max()) for label, mean in curves.items()}
