"""Load shapes of real homes, through `shoal curves --period day`."""

import tempfile
from collections.abc import Iterator
from itertools import combinations, pairwise
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Figure
from benchmarks.suites.defaults import command, explained
from benchmarks.suites.shape import standardised

WINDOW = 28  # Days.


def _labels(readings: pd.DataFrame, folder: Path, job: str, *options: object) -> pd.Series:
    """By meter and day."""
    path, db = folder / "readings.parquet", folder / f"{job}.duckdb"
    readings.to_parquet(path, index=False)
    command("curves", path, "--period", "day", *options, db=db)
    with duckdb.connect(db, read_only=True) as connection:
        found = connection.sql(
            "SELECT item_id, observed_at::DATE::VARCHAR AS day, cluster FROM latest_assignments"
        ).df()
    return found.set_index(["item_id", "day"])["cluster"]


def _dictionary(readings: pd.DataFrame, folder: Path) -> Iterator[Figure]:
    keys = [readings["meter"].astype(str), readings["time"].dt.strftime("%Y-%m-%d")]
    days = readings.pivot_table("kwh", keys, readings["time"].dt.time).dropna()
    days = days[days.std(axis=1) > 0]
    shapes, totals = standardised(days.to_numpy()), np.log(days.to_numpy().sum(axis=1, keepdims=True))

    def twelve(job: str, *options: object) -> np.ndarray:
        return _labels(readings, folder, job, "--clusters", 12, *options).reindex(days.index, fill_value=-1).to_numpy()

    seeds = [twelve(f"seed{seed}", "--seed", seed) for seed in range(5)]
    peers = [KMeans(12, n_init=10, random_state=seed).fit_predict(shapes) for seed in range(5)]
    ours, theirs = explained(shapes, seeds[0]), explained(shapes, peers[0])
    yield Figure("Variance explained by 12 shapes", f"{ours:.3f}", f"KMeans {theirs:.3f}", f"{ours / theirs:.2f}")
    agree = [np.mean([adjusted_rand_score(*pair) for pair in combinations(runs, 2)]) for runs in (seeds, peers)]
    yield Figure("Mean ARI between five seeds", f"{agree[0]:.2f}", f"KMeans {agree[1]:.2f}")
    sized = twelve("sized", "--set", "size=0.5")
    yield Figure("With size=0.5, of the log totals", f"{explained(totals, sized):.3f}")
    yield Figure("And of the shapes", f"{explained(shapes, sized):.3f}", "", f"{explained(shapes, sized) / theirs:.2f}")


def _sliding(readings: pd.DataFrame, folder: Path, clusters: str) -> Figure:
    day = (readings["time"].dt.normalize() - readings["time"].min().normalize()).dt.days
    windows = [readings[day.between(first, first + WINDOW - 1)] for first in range(day.max() - WINDOW + 2)]
    fits = [_labels(window, folder, f"sliding-{clusters}", "--clusters", clusters) for window in windows]
    moved = [np.mean(np.not_equal(*old.align(new, join="inner"))) for old, new in pairwise(fits)]
    counts = [fit.nunique() for fit in fits]
    what = f"Days relabelled in {len(moved)} slides by a day, {clusters} ({min(counts)} to {max(counts)}) shapes"
    return Figure(what, f"mean {np.mean(moved):.1%}, first {moved[0]:.1%}, most {max(moved):.1%}")


def accuracy(data: Path) -> Iterator[Figure]:
    for path in sorted((data / "households").glob("*.parquet")):
        readings = pd.read_parquet(path)
        with tempfile.TemporaryDirectory() as folder:
            yield from _dictionary(readings, Path(folder))
            yield from (_sliding(readings, Path(folder), clusters) for clusters in ("auto", "12"))
