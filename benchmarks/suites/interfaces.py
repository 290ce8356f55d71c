"""Every method through every interface, on inputs of several forms and sizes. There is no peer here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.commands import workplace
from benchmarks.estimators import estimator_for
from benchmarks.harness import Figure, seconds
from shoal.datasets.curves import from_templates
from shoal.datasets.points import blobs


def curves(count: int, length: int, clusters: int, ragged: bool = False) -> tuple[Any, pa.Table]:
    rng = np.random.default_rng(count)
    walks = rng.normal(size=(clusters, length)).cumsum(axis=1) / np.sqrt(length)
    found = list(from_templates(walks, count)[0])
    if ragged:
        found = [curve[np.sort(rng.permutation(length)[: rng.integers(length // 2, length)])] for curve in found]
    lengths = [len(curve) for curve in found]
    times = np.concatenate([np.arange(size) for size in lengths])
    table = pa.table({"id": np.repeat(np.arange(count), lengths), "t": times, "value": np.concatenate(found)})
    return found if ragged else np.array(found), table


def rows(values: np.ndarray) -> tuple[Any, pa.Table]:
    return values, pa.table({f"x{index}": column for index, column in enumerate(values.T)})


def points(count: int, columns: int, clusters: int) -> tuple[Any, pa.Table]:
    return rows(blobs(count, columns, clusters, seed=7)[0])


def sequence(count: int, columns: int, phases: int) -> tuple[Any, pa.Table]:
    rng = np.random.default_rng(count)
    levels = rng.normal(0, 3, (phases, columns))[np.arange(count) * phases // count]
    return rows(levels + rng.normal(size=levels.shape))


CURVES = [
    ("60 x 24", lambda: curves(60, 24, 3)),
    ("20,000 x 48", lambda: curves(20_000, 48, 6)),
    ("200,000 x 48", lambda: curves(200_000, 48, 6)),
    ("500 x 5,000 ragged, 25 clusters", lambda: curves(500, 5000, 25, ragged=True)),
]
NARROW = [
    ("200 x 2", lambda: points(200, 2, 3)),
    ("200,000 x 3", lambda: points(200_000, 3, 6)),
    ("2M x 3", lambda: points(2_000_000, 3, 6)),
]
WIDE = ("20,000 x 500, 60 clusters", lambda: points(20_000, 500, 60))
SEQUENCES = [
    ("300 x 1", lambda: sequence(300, 1, 3)),
    ("200,000 x 6", lambda: sequence(200_000, 6, 7)),
    ("2M x 6", lambda: sequence(2_000_000, 6, 7)),
    ("20,000 x 200, 40 phases", lambda: sequence(20_000, 200, 40)),
]
CASES = [
    ("curves", "shape", CURVES),
    ("curves", "inner-product", CURVES),
    ("points", "landmark", [*NARROW, WIDE]),
    ("points", "propagation", [*NARROW, WIDE]),
    ("points", "data-field", NARROW),
    ("segment", "ordered-fcm", SEQUENCES),
]


def speed(data: Path | None) -> Iterator[Figure]:
    with workplace() as place, place.server():
        for kind, method, inputs in CASES:
            command = (kind, "in.parquet", "--method", method)
            for index, (name, make) in enumerate(inputs):
                values, table = make()
                pyarrow.parquet.write_table(table, place.folder / "in.parquet")
                if index == 0:
                    first = place.shoal(*command, "--direct", NUMBA_CACHE_DIR=str(place.folder / method))
                    yield Figure(f"{method}, first run after install", f"{first.seconds:.1f} s")
                model = estimator_for(method).fit(values)
                times = {
                    "estimator": seconds(lambda model=model, values=values: model.fit(values), repeats=1),
                    "its predict": seconds(lambda model=model, values=values: model.predict(values), repeats=1),
                }
                place.forget()
                times["`--direct`"] = place.shoal(*command, "--direct").seconds
                place.forget()
                times["cold flow"] = place.shoal(*command).seconds
                times["cached flow"] = place.shoal(*command).seconds
                times["`predict`"] = place.shoal("predict", "in", "in.parquet", "--direct").seconds
                times["`report`"] = place.shoal("report", "in").seconds
                times["`sql`"] = place.shoal(
                    "sql", "SELECT cluster, count(*) FROM latest_assignments GROUP BY 1"
                ).seconds
                yield Figure(f"{method}, {name}", ", ".join(f"{what} {taken:.2g}" for what, taken in times.items()))
