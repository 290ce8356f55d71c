"""From a file to a database, beside the scripts in `benchmarks/peers`, which are given the count."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from sklearn.metrics import adjusted_rand_score

from benchmarks.commands import Workplace, workplace
from benchmarks.harness import Figure, speedup
from benchmarks.inputs import meter_readings, write_csv
from shoal.datasets.points import blobs

PEERS = Path(__file__).parents[1] / "peers"


def race(place: Workplace, what: str, command: list[str], script: str, truth: np.ndarray) -> Figure:
    """By turns, since a machine's speed drifts. The first round warms up."""
    rounds = []
    for _ in range(6):
        for name in ("shoal.duckdb", "script.duckdb"):
            (place.folder / name).unlink(missing_ok=True)
        rounds.append((place.shoal(*command, "--direct").seconds, place.python(PEERS / script, command[1]).seconds))
    scores = []
    for name, table in (("shoal.duckdb", "assignments"), ("script.duckdb", "labels")):
        with duckdb.connect(place.folder / name, read_only=True) as connection:
            labels = connection.sql(f"SELECT coalesce(cluster, -1) AS c FROM {table} ORDER BY item").fetchnumpy()["c"]
        scores.append(f"{adjusted_rand_score(truth, labels):.3f}")
    ours, theirs = map(median, zip(*rounds[1:], strict=True))
    return speedup(f"{what} (ARI {' and '.join(scores)})", ours, script, theirs)


def speed(data: Path | None) -> Iterator[Figure]:
    with workplace() as place:
        for order in ("meter", "time"):
            table, truth = meter_readings(4000, 100, by_time=order == "time")
            write_csv(table, place.folder / "days.csv")
            del table
            what = f"4,000 meters x 100 days of CSV, in {order} order"
            yield race(place, what, ["curves", "days.csv", "--period", "day"], "meter_days.py", truth)
        rows, truth = blobs(10_000_000, 16, 6, seed=3, dtype=np.float32)
        pyarrow.parquet.write_table(
            pa.table({f"x{at}": rows[:, at] for at in range(16)}), place.folder / "rows.parquet"
        )
        del rows
        yield race(place, "10M x 16 Parquet", ["points", "rows.parquet", "--clusters", "6"], "table_rows.py", truth)
