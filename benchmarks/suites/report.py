"""A report's time and size beside the run that it describes."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Figure, seconds
from shoal.cli.app import invoke
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs
from shoal.datasets.sequences import level_shifts, random_lengths

ITEMS = 10_000_000
WARM_UP_ITEMS = 20_000
DAYS, READINGS_A_DAY = 1000, 4


def _columns(values: np.ndarray) -> pa.Table:
    return pa.table({f"x{index}": column for index, column in enumerate(values.T)})


def _points(count: int) -> Iterator[pa.Table]:
    yield _columns(blobs(count, clusters=8)[0])


def _samples(count: int) -> Iterator[pa.Table]:
    yield _columns(level_shifts(random_lengths(count, 8), columns=3)[0])


def _days(count: int) -> Iterator[pa.Table]:
    times = np.datetime64("2022-01-01", "s") + np.arange(DAYS * READINGS_A_DAY) * (86400 // READINGS_A_DAY)
    for meters in np.array_split(np.arange(count // DAYS), 10):
        curves, _ = peaks(len(meters) * DAYS, (6, 12, 18), READINGS_A_DAY, seed=int(meters[0]))
        readings = {"time": np.tile(times, len(meters)), "kwh": curves.ravel()}
        yield pa.table({"meter": np.repeat(meters, len(times))} | readings)


CASES = {
    "points": (_points, ["points"]),
    "samples": (_samples, ["segment"]),
    "daily curves": (_days, ["curves", "--id", "meter", "--period", "day"]),
}


def _time_command(*arguments: object, repeats: int = 1) -> float:
    def run() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            if invoke([str(argument) for argument in arguments]):
                raise RuntimeError(f"shoal {arguments[0]} failed")

    return seconds(run, repeats)


def _measure(tables: Iterator[pa.Table], command: list[str]) -> tuple[float, float, int]:
    """The run's seconds, and the report's seconds and bytes."""
    with tempfile.TemporaryDirectory() as name:
        source, db, page = (Path(name) / file for file in ("input.parquet", "shoal.duckdb", "page.html"))
        pq.write_table(pa.concat_tables(tables), source)
        running = _time_command(command[0], source, *command[1:], "--direct", "--db", db)
        return (running, _time_command("report", "input", "-o", page, "--db", db, repeats=3), page.stat().st_size)


def speed(data: Path | None, items: int = ITEMS) -> Iterator[Figure]:
    """Both commands run in this process after a small warm-up, which leaves start-up out."""
    for noun, (make, command) in CASES.items():
        _measure(make(WARM_UP_ITEMS), command)
        running, reporting, size = _measure(make(items), command)
        share = f"{reporting / running:.1%} of the run"
        yield Figure(f"Report on {items:,} synthetic {noun}", f"{reporting:.3g} s", f"the run {running:.3g} s", share)
        yield Figure("Its size", f"{size / 1e6:.2f} MB")
