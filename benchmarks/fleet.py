"""A synthetic fleet of meters, run night after night as a utility would."""

import contextlib
import io
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from shoal.cli.app import invoke
from shoal.datasets.curves import peak_templates

FIRST_DAY = pd.Timestamp("2025-01-01")
WINDOW = 28  # Days in a refit.
LASTING = 4  # Shapes that occur all year. The fifth is cooling, in summer only.


def fleet_day(meters: int, day: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ids that report, their (ids, 48) readings, and their true shapes."""
    own, rng = np.random.default_rng(0), np.random.default_rng([1, day])
    kind, size, cools = own.integers(3, size=meters), own.lognormal(0, 0.6, meters), own.random(meters)
    joins, leaves = own.integers(-3000, 365, meters), own.integers(0, 3000, meters)
    summer = np.sin(np.pi * day / 365) ** 2
    morning, noon, afternoon, evening, night = peak_templates([7.5, 12.5, 16, 18.5 + summer, 2], 48, width=1.4)
    shapes = np.array([0.6 * morning + evening, morning + noon, night, noon + 0.7 * evening, afternoon + 0.2 * evening])
    is_weekend = (FIRST_DAY + pd.Timedelta(days=day)).day_of_week >= 5
    truth = np.where((kind == 0) & (rng.random(meters) < (0.8 if is_weekend else 0.1)), 3, kind)
    truth = np.where(cools < 0.6 * (summer - 0.6), 4, truth)
    level = size * (1.4 - 0.7 * summer) * rng.lognormal(0, 0.15, meters)
    readings = (0.25 + shapes[truth] + rng.normal(0, 0.08, (meters, 48))) * level[:, None]
    ids = np.flatnonzero((joins <= day) & (day < leaves))
    return ids, readings[ids], truth[ids]


def as_table(ids: np.ndarray, readings: np.ndarray, day: int) -> pd.DataFrame:
    times = FIRST_DAY + pd.Timedelta(days=day) + pd.to_timedelta(np.arange(48) * 30, "min")
    return pd.DataFrame({"meter": ids.repeat(48), "time": np.tile(times, len(ids)), "kwh": readings.ravel()})


def fleet_table(meters: int, days: range) -> pd.DataFrame:
    return pd.concat([as_table(*fleet_day(meters, day)[:2], day) for day in days], ignore_index=True)


def shoal(*arguments: object) -> int:
    with contextlib.redirect_stdout(io.StringIO()):
        status = invoke(list(map(str, arguments)))
    assert status in (0, 3), arguments
    return status


@dataclass
class Outcome:
    meter_days: int = 0
    labels: int = 0
    distinct_labels: int = 0
    nights: int = 0
    alarms: int = 0
    refits: int = 0
    held: int = 0
    renumbered: int = 0  # Lasting shapes that have had more than one number.
    stale_corrections: int = 0


def simulate(folder: Path, meters: int, days: range, refit_every: int = 30) -> Outcome:
    """Nightly predictions from an inbox, with reruns and late corrections, refits, and pruning."""
    db, inbox, outcome = ("--db", folder / "shoal.duckdb"), folder / "inbox", Outcome()
    inbox.mkdir()
    corrected = set()

    def refit(day: int) -> int:
        fleet_table(meters, range(day - WINDOW, day)).to_parquet(folder / "fleet.parquet")
        return shoal("curves", folder / "fleet.parquet", "--period", "day", "--direct", *db)

    refit(days.start)
    for day in days:
        fleet_table(meters, range(day, day + 1)).to_parquet(inbox / f"{day}.parquet")
        shoal("predict", "fleet", inbox, "--new-only", "--direct", *db)
        outcome.nights, outcome.alarms = outcome.nights + 1, outcome.alarms + bool(shoal("check", "fleet", *db))
        if day % 11 == 0:
            shoal("predict", "fleet", inbox / f"{day}.parquet", "--direct", *db)
        if day % 7 == 0:  # Five meters' readings of three days ago are replaced by a night shift's.
            ids, readings, truth = fleet_day(meters, day - 3)
            late = ids[truth != 2][:5]
            as_table(late, readings[truth == 2][:5], day - 3).to_parquet(inbox / f"{day}-late.parquet")
            shoal("predict", "fleet", inbox, "--new-only", "--direct", *db)
            corrected |= {(str(meter), day - 3) for meter in late}
        if (day + 1 - days.start) % refit_every == 0:
            outcome.refits, outcome.held = outcome.refits + 1, outcome.held + bool(refit(day + 1))
            corrected = {(meter, when) for meter, when in corrected if when <= day - WINDOW}  # The refit is newer.
            shoal("prune", "--keep", 2, *db)
    return _tally(outcome, folder, meters, range(days.start - WINDOW, days.stop), corrected)


def _tally(outcome: Outcome, folder: Path, meters: int, days: range, corrected: set[tuple[str, int]]) -> Outcome:
    with duckdb.connect(folder / "shoal.duckdb", read_only=True) as connection:
        query = "SELECT item_id, date_diff('day', ?, observed_at), cluster FROM labels"
        rows = connection.execute(query, [FIRST_DAY]).fetchall()
    found = {(meter, day): cluster for meter, day, cluster in rows}
    outcome.labels, outcome.distinct_labels, numbers = len(rows), len(found), defaultdict(set)
    for day in days:
        ids, _, truth = fleet_day(meters, day)
        outcome.meter_days += len(ids)
        clusters = np.array([found.get((str(meter), day), -1) for meter in ids])
        for shape in range(LASTING):
            if np.count_nonzero(truth == shape) > 10:
                numbers[shape].add(int(np.median(clusters[truth == shape])))
    outcome.renumbered = sum(len(own) > 1 for own in numbers.values())
    outcome.stale_corrections = sum(found[key] not in numbers[2] for key in corrected)
    return outcome
