"""Each feature through the function, the command and the flow, on a small input and on one 50 times its size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import shoal
from benchmarks.commands import workplace
from benchmarks.fleet import fleet_table
from benchmarks.harness import Figure, seconds
from shoal.datasets.points import blobs


def customers(scale: int) -> pd.DataFrame:
    """Skewed amounts with blanks, and categories."""
    rng, (points, kinds) = np.random.default_rng(scale), blobs(20_000 * scale, 7, 5, gap=3, seed=11)
    table = pd.DataFrame(np.exp(points / 2).round(2)).add_prefix("spend_").mask(rng.random(points.shape) < 0.01)
    plans = np.array(["basic", "plus", "family", "business"])[(kinds + (rng.random(len(kinds)) < 0.3)) % 4]
    return table.assign(customer=[f"C{row}" for row in table.index], plan=plans)


def embeddings(scale: int) -> pd.DataFrame:
    return pd.DataFrame({"vector": list(blobs(2000 * scale, 384, 30, gap=12, dtype=np.float32)[0])})


def fixes(scale: int) -> pd.DataFrame:
    rng = np.random.default_rng(scale)
    spots = rng.uniform(0, 0.3, (40, 2))[rng.integers(40, size=20_000 * scale)]
    places = np.r_[spots + rng.normal(0, 0.0005, spots.shape), rng.uniform(0, 0.3, spots.shape)] + [48.7, 2.2]
    return pd.DataFrame(places, columns=["lat", "lon"])


def plant(scale: int) -> pd.DataFrame:
    rng, count = np.random.default_rng(scale), 10_000 * scale
    levels = rng.normal(0, 3, (5, 6))[rng.integers(5, size=count // 500).repeat(500)]
    table = pd.DataFrame(levels + rng.normal(size=levels.shape)).add_prefix("sensor_")
    return table.assign(time=pd.date_range("2026-01-01", periods=count, freq="s"))


def historian(scale: int) -> pd.DataFrame:
    return plant(scale).melt("time", var_name="tag").sort_values("time", kind="stable", ignore_index=True)


def meters(scale: int) -> pd.DataFrame:
    """With one reading in a hundred missing."""
    return fleet_table(80 * scale, range(28)).sample(frac=0.99, random_state=0).sort_index()


FEATURES = [
    ("Customers with categories", "points", customers, {"categories": True}),
    ("Embeddings", "points", embeddings, {}),
    ("Hot-spots", "points", fixes, {"lat": "lat", "lon": "lon"}),
    ("Load shapes with gaps", "curves", meters, {"period": "day"}),
    ("States", "segment", plant, {"states": "auto"}),
    ("Tags", "segment", historian, {"tag": "tag"}),
]


def speed(data: Path | None) -> Iterator[Figure]:
    with workplace() as place, place.server():
        for name, kind, make, options in FEATURES:
            flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
            for scale in (1, 50):
                table, command = make(scale), (kind, "in.parquet", *flags)
                table.to_parquet(place.folder / "in.parquet", index=False)
                fit = partial(getattr(shoal, kind), table, **options)
                fit()
                times = {"function": seconds(fit, 1)}
                place.forget()
                times["`--direct`"] = place.shoal(*command, "--direct").seconds
                times["refit as a flow"] = place.shoal(*command).seconds
                for word, *rest in (["predict", "in.parquet", "--direct"], ["explain"], ["report"]):
                    times[f"`{word}`"] = place.shoal(word, "in", *rest).seconds
                yield Figure(
                    f"{name}, {len(table):,} rows", ", ".join(f"{what} {taken:.2g}" for what, taken in times.items())
                )
