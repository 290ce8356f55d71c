"""The three point methods by size and width: the evidence for `shoal.methods.choice`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks.data import row_sets
from benchmarks.estimators import estimator_for
from benchmarks.harness import Figure, seconds
from benchmarks.point_scores import Labelled, hard_sets, score, true_count
from shoal import InputError
from shoal.datasets.points import blobs
from shoal.datasets.shapes import CLUSTERS, hard_shape
from shoal.methods.choice import choose_point_method
from shoal.methods.registry import methods_for


def _make(method: str, count: int | None) -> Any:
    return estimator_for(method, **({"n_clusters": count} if count else {}))


def _figure(what: str, shape: tuple[int, ...], given: bool, results: dict[str, str]) -> Figure:
    chosen, _ = choose_point_method(*shape, count_given=given, geographic=False)
    others = ", ".join(f"{method} {result}" for method, result in results.items() if method != chosen)
    return Figure(f"{what}, count {'given' if given else 'on auto'}", f"{chosen} {results[chosen]}", others)


def _candidates(given: bool) -> list[str]:
    return [method for method in methods_for("points") if not (given and method == "data-field")]


def _compare(what: str, sets: list[Labelled]) -> Iterator[Figure]:
    """Columns are standardised, as the command line does."""
    sets = [(name, StandardScaler().fit_transform(points), truth) for name, points, truth in sets]
    for given in (True, False) if sets else ():
        results = {}
        for method in _candidates(given):
            try:
                scores = [
                    score(truth, _make(method, given * true_count(truth)).fit_predict(points))
                    for _, points, truth in sets
                ]
            except InputError:
                continue
            results[method] = f"{np.mean(scores):.3f}"
        yield _figure(f"Mean ARI on {len(sets)} {what}", sets[0][1].shape, given, results)


def _penguins(data: Path) -> list[Labelled]:
    table = pd.read_csv(data / "raw" / "penguins.csv").dropna(subset="body_mass_g")
    return [("penguins", table.filter(regex="_(mm|g)$").to_numpy(), table["species"].to_numpy())]


def _customers(rows: int, columns: int, seed: int) -> Labelled:
    """Segments of unequal size in skewed columns, half of them whole numbers."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(5, rows, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    table = np.exp(rng.normal(2.5, 0.7, (5, columns))[truth] + rng.normal(0, 0.25, (rows, columns)))
    table[:, ::2] = table[:, ::2].round()
    return "customers", table, truth.astype(str)


def _enlarged(name: str) -> Labelled:
    """A shape whose layout does not depend on the seed, drawn many times over."""
    points, truth = map(np.concatenate, zip(*(hard_shape(name, seed) for seed in range(50)), strict=True))
    return name, points, np.where(truth < 0, "noise", truth.astype(str))


def accuracy(data: Path) -> Iterator[Figure]:
    public = list(row_sets(data / "points"))
    yield from _compare("public sets of 2 or 3 columns", [found for found in public if found[1].shape[1] <= 3])
    yield from _compare("synthetic sets of 2 or 3 columns", [s for s in hard_sets()[::3] if s[1].shape[1] <= 3])
    fixed = ["overlapping-pair", "unequal-densities", "rings", "spirals", "stripes", "assorted-in-noise"]
    yield from _compare("large synthetic sets of 2 columns", [_enlarged(name) for name in CLUSTERS if name in fixed])
    yield from _compare("table of penguins, 4 columns", _penguins(data))
    yield from _compare("public tables of 8 to 60 columns", [found for found in public if found[1].shape[1] > 3])
    for rows, columns in ((1000, 3), (1000, 6), (1000, 15), (50_000, 3), (50_000, 6), (50_000, 15)):
        tables = [_customers(rows, columns, seed) for seed in range(4)]
        yield from _compare(f"synthetic customer tables, {rows:,} x {columns}", tables)
    for found in row_sets(data / "points_large"):
        yield from _compare(f"set, {found[0]}", [found])


def speed(data: Path | None) -> Iterator[Figure]:
    for shape in ((1000, 2), (1_000_000, 2), (1000, 16), (1_000_000, 16)):
        points, _ = blobs(*shape, 5)
        for given in (True, False):
            results = {}
            for method in _candidates(given or shape[1] > 2):
                model = _make(method, 5 * given).fit(points[:20_000])
                results[method] = f"{seconds(lambda model=model, points=points: model.fit(points), 1):.3g} s"
            yield _figure(f"{shape[0]:,} x {shape[1]} blobs", shape, given, results)
