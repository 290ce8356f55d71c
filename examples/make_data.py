"""Writes the synthetic inputs that the job files in config/ read."""

from pathlib import Path

import numpy as np
import pandas as pd

from shoal.datasets.curves import peak_templates
from shoal.datasets.points import blobs, moons

FOLDER = Path(__file__).parent / "data"


def meters(start: str, days: int, seed: int) -> pd.DataFrame:
    """Hourly readings of homes, shops and night-shift plants, which all live otherwise at weekends."""
    rng, hours = np.random.default_rng(seed), np.arange(24)
    morning, noon, evening = peak_templates([7, 13, 19], 24, width=1.6)
    commuter, at_home = 0.6 * morning + evening, 0.9 * noon + 0.5 * evening
    open_hours, night_shift = 1.0 * ((hours >= 9) & (hours < 18)), 1.0 * ((hours < 6) | (hours >= 22))
    habits = [(commuter, at_home), (commuter, at_home), (open_hours, at_home), (night_shift, night_shift)]
    times = pd.date_range(start, periods=24 * days, freq="h")
    tables = []
    for meter in range(20):
        weekday, weekend = habits[meter % len(habits)]
        shape = np.where(times.day_of_week < 5, weekday[times.hour], weekend[times.hour])
        load = (1 + meter / 20) * (0.3 + shape + rng.normal(0, 0.06, len(times)))
        tables.append(pd.DataFrame({"meter": f"M{meter:03}", "time": times, "kwh": load.round(3)}))
    return pd.concat(tables)


def customers() -> pd.DataFrame:
    points, _ = blobs(3000, 3, 4, gap=7)
    points -= points.min(axis=0)
    table = pd.DataFrame(points * [40, 1, 9] + [20, 1, 1], columns=["spend", "visits", "days_since"]).round(1)
    return table.set_index(pd.Index([f"C{row:05}" for row in table.index], name="customer")).reset_index()


def fixes() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    spots = np.array([[51.50, -0.12], [51.52, -0.08], [51.48, -0.05]])
    crowded = spots[rng.integers(3, size=2700)] + rng.normal(0, [0.001, 0.0016], (2700, 2))
    scattered = rng.uniform([51.46, -0.16], [51.54, -0.02], (300, 2))
    return pd.DataFrame(np.vstack([crowded, scattered]).round(6), columns=["lat", "lon"])


def batches() -> pd.DataFrame:
    rng, tables = np.random.default_rng(0), []
    levels = np.array([[20, 1.0], [80, 1.2], [85, 3.0], [40, 1.1]])
    for batch in range(12):
        values = np.repeat(levels, rng.integers(30, 70, size=4), axis=0)
        table = pd.DataFrame((values + rng.normal(0, [1.0, 0.05], values.shape)).round(2), columns=["celsius", "bar"])
        times = pd.date_range(f"2026-03-{batch + 1:02} 08:00", periods=len(table), freq="min")
        tables.append(table.assign(batch=f"B{batch + 1:02}", time=times))
    return pd.concat(tables)[["batch", "time", "celsius", "bar"]]


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    tables = {
        "meters": meters("2026-01-05", 56, seed=0),
        "new-meters": meters("2026-03-02", 1, seed=1),
        "customers": customers(),
        "arcs": pd.DataFrame(moons(2000, noise=0.05)[0].round(4), columns=["x", "y"]),
        "fixes": fixes(),
        "batches": batches(),
    }
    for name, table in tables.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)
