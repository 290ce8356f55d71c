"""Running unattended: a synthetic year, real homes' nights, and a month of labels out of a year's."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.fleet import WINDOW, as_table, fleet_day, fleet_table, shoal, simulate
from benchmarks.harness import Figure, seconds

MONTH = """SELECT cluster, name, count(*), avg(confidence) FROM {}
    WHERE job = 'fleet' AND observed_at >= '2025-06-01' AND observed_at < '2025-07-01' GROUP BY ALL"""


def _real_nights(path: Path, folder: Path) -> Iterator[Figure]:
    readings, db = pd.read_parquet(path), ("--db", folder / "homes.duckdb")
    day = (readings["time"] - readings["time"].min().normalize()).dt.days

    def fit(table: pd.DataFrame) -> int:
        table.to_parquet(folder / "homes.parquet")
        return shoal("curves", folder / "homes.parquet", "--period", "day", "--direct", *db)

    def alarms(table: pd.DataFrame) -> bool:
        table.to_parquet(folder / "night.parquet")
        shoal("predict", "homes", folder / "night.parquet", "--direct", *db)
        return bool(shoal("check", "homes", *db))

    def late(table: pd.DataFrame, hours: int) -> pd.DataFrame:
        return table.assign(kwh=table.groupby("meter")["kwh"].transform(np.roll, 2 * hours))

    fit(readings[day < WINDOW])
    nights = [readings[day == one] for one in range(WINDOW, day.max() + 1)]
    yield Figure(f"Alarms on {len(nights)} ordinary nights of {path.stem}", str(sum(map(alarms, nights))))
    faults = {
        "wrong units": lambda table: table.assign(kwh=table["kwh"] * 1000),
        "all zeros": lambda table: table.assign(kwh=0.0),
        "a clock two hours out": lambda table: late(table, 2),
        "shuffled readings": lambda table: table.assign(
            kwh=table.groupby("meter")["kwh"].transform(np.random.default_rng(0).permutation)
        ),
    }
    for name, spoil in faults.items():
        yield Figure(f"On 7 of those nights with {name}", str(sum(alarms(spoil(night)) for night in nights[::3])))
    last = readings[day > day.max() - WINDOW]
    few = last[last["meter"].isin(last["meter"].unique()[::50])]
    held = [bool(fit(table)) for table in (few, late(last, 6), last)]
    yield Figure("Held back: a fiftieth of the meters, six hours out, an ordinary refit", ", ".join(map(str, held)))


def accuracy(data: Path) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted((data / "households").glob("*.parquet")):
            yield from _real_nights(path, Path(folder))
        for name, value in vars(simulate(Path(folder), 400, range(WINDOW, WINDOW + 365))).items():
            yield Figure(f"A synthetic year of 400 meters: {name.replace('_', ' ')}", f"{value:,}")


def speed(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        db = ("--direct", "--db", folder / "shoal.duckdb")
        fleet_table(400, range(WINDOW)).to_parquet(folder / "fleet.parquet")
        shoal("curves", folder / "fleet.parquet", "--period", "day", *db)
        as_table(*fleet_day(100_000, 365)[:2], 365).to_parquet(folder / "night.parquet")

        def night() -> None:
            shoal("predict", "fleet", folder / "night.parquet", *db)

        first = seconds(night, repeats=1)
        with duckdb.connect(folder / "shoal.duckdb") as connection:  # In the order in which a year's nights add them.
            connection.execute("""INSERT INTO labels SELECT 'fleet', NULL, (range % 100000)::VARCHAR,
                DATE '2025-01-01' + (range // 100000)::INT, hash(range) % 12, NULL, random(), random(), 1, 1
                FROM range(36500000)""")
            connection.execute(
                "CREATE TABLE month AS FROM labels WHERE observed_at BETWEEN '2025-06-01' AND '2025-06-30'"
            )
            ours, plain = (
                seconds(lambda table=table: connection.execute(MONTH.format(table)).fetchall(), 9)
                for table in ("labels", "month")
            )
        yield Figure(
            "A month out of 36.5M labels",
            f"{ours:.3g} s",
            f"that month's own table {plain:.3g} s",
            f"{ours / plain:.2f} of it",
        )
        yield Figure(
            "A night of 100,000 meters beside those", f"{seconds(night, repeats=1):.3g} s", f"the first {first:.3g} s"
        )
