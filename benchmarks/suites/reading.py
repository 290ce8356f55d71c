"""Reading synthetic files, beside pandas."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Figure, extra_memory, seconds, speedup
from benchmarks.inputs import write_csv
from shoal.engine.job_runner import JobRunner
from shoal.readers.formats.inputs import Files
from shoal.readers.read import read_input
from shoal.schemas.reading import ReadOptions

LENGTH = 96


def _read(path: Path, kind: Any = "curves", **options: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        read_input(Files(ReadOptions(kind=kind, input=str(path), **options)), lambda _: None, JobRunner(Path(scratch)))


def _long_table(series: int, times: np.ndarray) -> pa.Table:
    ids = pa.array([f"m{number:06}" for number in range(series)]).take(np.repeat(np.arange(series), len(times)))
    values = np.random.default_rng(0).normal(size=len(ids)).round(4)
    return pa.table({"id": ids, "t": np.tile(times, series), "value": values})


def _pivot(path: Path) -> None:
    pd.read_csv(path).pivot(index="id", columns="t", values="value").to_numpy()


def _pivot_days(path: Path) -> None:
    table = pd.read_csv(path, parse_dates=["t"])
    day = table["t"].dt.normalize()
    table.assign(day=day, t=table["t"] - day).pivot(index=["id", "day"], columns="t", values="value").to_numpy()


def _beside_pandas(what: str, ours: Any, theirs: Any) -> Figure:
    return speedup(what, seconds(ours), "pandas read_csv and pivot", seconds(theirs))


def csv_files(folder: Path) -> Iterator[Figure]:
    path, steps = folder / "long.csv", np.arange(LENGTH)
    _read(write_csv(_long_table(10, steps), path))  # Warms up.
    write_csv(_long_table(210_000, steps), path)
    yield _beside_pandas("Long CSV, 20M rows", partial(_read, path), partial(_pivot, path))
    table = _long_table(50_000, steps)
    write_csv(table.take(np.random.default_rng(0).permutation(len(table))), path)
    yield _beside_pandas("Long CSV, 4.8M shuffled rows", partial(_read, path), partial(_pivot, path))
    write_csv(_long_table(500, np.datetime64("2024-01-01", "s") + 900 * np.arange(100 * LENGTH)), path)
    days = partial(_read, path, period="day")
    yield _beside_pandas("4.8M timestamped rows cut into days", days, partial(_pivot_days, path))


def parquet_files(folder: Path) -> Iterator[Figure]:
    columns = np.random.default_rng(0).standard_normal((16, 1_000_000), np.float32)
    first = folder / "part-0.parquet"
    pq.write_table(pa.table(list(columns), [f"x{index}" for index in range(16)]), first)
    for part in range(1, 50):
        (folder / f"part-{part}.parquet").hardlink_to(first)
    times: list[float] = []
    grown = extra_memory(lambda: times.append(seconds(partial(_read, folder / "*.parquet", "points"), 1)))
    yield Figure("50M x 16 float32 points in 50 Parquet files", f"{times[0]:.3g} s, {grown / 1e9:.2f} GB more")


def speed(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from parquet_files(Path(folder))  # First, while the process is small.
        yield from csv_files(Path(folder))
