"""Whole commands: start-up, the cache, many groups and the SQL views."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.commands import Timing, Workplace, workplace
from benchmarks.estimators import estimator_for
from benchmarks.harness import Figure, seconds, share
from benchmarks.inputs import meter_readings, write_csv
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs

EMPTY_FLOW = """
from prefect import flow, task
nothing = task(lambda: None)
flow(lambda: [nothing() for _ in range(7)], name="empty")()
"""


def write_days(path: Path, count: int) -> None:
    curves, _ = peaks(count, hours=(3, 6, 9, 12, 14, 16, 19, 22), noise=0.1)
    ids, times = np.indices(curves.shape).reshape(2, -1)
    pyarrow.csv.write_csv(pa.table({"id": ids, "t": times, "value": curves.round(3).ravel()}), path)


def typical(run: Callable[[], Timing], before: Callable[[], None] = lambda: None) -> float:
    return median((before(), run())[1].seconds for _ in range(3))


def start_up(place: Workplace) -> Iterator[Figure]:
    write_days(place.folder / "few.csv", 200)
    stock = {"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300"}
    place.python("-c", EMPTY_FLOW, **stock)
    place.shoal("curves", "few.csv")
    ours = typical(lambda: place.shoal("curves", "few.csv"), place.forget)
    theirs = typical(lambda: place.python("-c", EMPTY_FLOW, **stock))
    yield share("200 curves, no server running", ours, "seven empty tasks on Prefect's temporary server", theirs)
    yield Figure("`shoal --help`", f"{typical(lambda: place.shoal('--help')):.2f} s")
    yield Figure("`shoal sql`, small result", f"{typical(lambda: place.shoal('sql', 'FROM clusters')):.2f} s")


def nightly_files(place: Workplace) -> Iterator[Figure]:
    table, folder, command = (
        meter_readings(4000, 102, by_time=True)[0],
        place.folder / "days",
        ("curves", "days", "--period", "day"),
    )
    folder.mkdir()

    def add_day(day: int) -> None:
        write_csv(table.slice(day * 4000 * 48, 4000 * 48), folder / f"{day}.csv")

    for day in range(99):
        add_day(day)
    place.shoal(*command, "--direct")
    direct = typical(lambda: place.shoal(*command, "--direct"), place.forget)
    with place.server():
        fixed = typical(lambda: place.python("-c", EMPTY_FLOW))
        cold = typical(lambda: place.shoal(*command), place.forget) - fixed
        cached = typical(lambda: place.shoal(*command)) - fixed
        new_days = iter(range(99, 102))
        refit = typical(lambda: place.shoal(*command), lambda: add_day(next(new_days))) - fixed
    yield Figure("Prefect's fixed start-up: seven empty tasks on a running server", f"{fixed:.3g} s")
    yield share("4,000 meters' days in 100 CSV files as a flow, less that start-up", cold, "`--direct`", direct)
    yield share("A refit after one new file, likewise", refit, "the cold flow", cold)
    yield share("A cached rerun, likewise", cached, "the cold flow", cold)


def many_groups(place: Workplace) -> Iterator[Figure]:
    groups = [blobs(1000, 4, 3, seed=seed)[0] for seed in range(1000)]
    columns = dict(zip("abcd", np.concatenate(groups).T, strict=True))
    table = pa.table(columns | {"site": np.repeat(np.arange(1000), 1000)})
    pyarrow.csv.write_csv(table, place.folder / "sites.csv")
    pyarrow.csv.write_csv(table[:2000], place.folder / "two.csv")
    options = ("--by", "site", "--method", "landmark", "--clusters", 3)
    place.shoal("points", "two.csv", *options, "--direct")
    fixed = typical(lambda: place.shoal("points", "two.csv", *options, "--direct"), place.forget)
    model = estimator_for("landmark", n_clusters=3).fit(groups[0])
    summed = seconds(lambda: [model.fit(points) for points in groups], repeats=1)
    place.forget()
    direct = place.shoal("points", "sites.csv", *options, "--direct").seconds
    yield share("1,000 groups of 1,000 points, `--direct`, less start-up", direct - fixed, "the estimators", summed)
    place.forget()
    with place.server():
        yield share("The same as a flow", place.shoal("points", "sites.csv", *options).seconds, "`--direct`", direct)


def views(place: Workplace) -> Iterator[Figure]:
    table = pa.table(dict(zip("ab", blobs(100_000)[0].T, strict=True)) | {"id": [f"C{row}" for row in range(100_000)]})
    pyarrow.csv.write_csv(table, place.folder / "rows.csv")
    place.shoal("points", "rows.csv", "--id", "id", "--direct")
    path = place.folder / "shoal.duckdb"

    def read_latest() -> float:
        with duckdb.connect(path, read_only=True) as connection:
            query = "FROM latest_assignments WHERE job = 'rows'"
            return seconds(lambda: connection.sql(query).to_arrow_table(), repeats=15)

    one = read_latest()
    with duckdb.connect(path) as connection:  # Copies of the first run stand in for a year of nights.
        for night in range(2, 366):
            for name in ("runs", "assignments"):
                connection.execute(
                    f"INSERT INTO {name} SELECT * REPLACE ({night} AS run_id) FROM {name} WHERE run_id = 1"
                )
    yield share("`latest_assignments` among 365 runs of 100,000 items", read_latest(), "with one run", one)


def speed(data: Path | None) -> Iterator[Figure]:
    for part in (start_up, nightly_files, many_groups, views):
        with workplace() as place:
            yield from part(place)
