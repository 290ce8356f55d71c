"""Loads the labelled Parquet sets of a data folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in sorted(folder.glob("*.parquet")):
        yield path.stem, pd.read_parquet(path)


def curve_sets(folder: Path) -> Iterator[tuple[str, list[np.ndarray], np.ndarray]]:
    """Each set's name, its curves as (length, channels) arrays, and their labels."""
    for name, table in tables(folder):
        groups = list(table.groupby("id", sort=False).indices.values())
        values = table.filter(like="value").to_numpy(np.float64)
        yield name, [values[rows] for rows in groups], table["label"].to_numpy()[[rows[0] for rows in groups]]


def row_sets(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each set of points, or each sequence: its name, (n, columns) values and labels."""
    for name, table in tables(folder):
        values = table.drop(columns=["label", "t"], errors="ignore").to_numpy(np.float64)
        yield name, np.ascontiguousarray(values), table["label"].to_numpy()
