"""ordered-fcm beside ClaSP, ruptures and skchange."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.data import row_sets
from benchmarks.harness import Figure, baselines, extra_memory, seconds, speedup
from shoal import OrderedFuzzyCMeans
from shoal.datasets.sequences import batches, episodes, level_shifts, random_lengths, sensor_log

Labelled = dict[str, tuple[np.ndarray, np.ndarray]]  # values and true boundaries, by name

PEER_SAMPLES = 3000  # ruptures' searches are quadratic, so it gets longer series thinned to about this.


def covering(truth: np.ndarray, found: np.ndarray, length: int) -> float:
    """Each true segment's best intersection over union with a found one, averaged by length."""
    true, ours = np.r_[0, truth, length], np.r_[0, found, length]
    shared = (np.minimum(true[1:, None], ours[1:]) - np.maximum(true[:-1, None], ours[:-1])).clip(0)
    overlaps = shared / (np.diff(true)[:, None] + np.diff(ours) - shared)
    return float(overlaps.max(axis=1) @ np.diff(true) / length)


def _changes(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(labels[1:] != labels[:-1]) + 1


def _collection(data: Path, prefix: str) -> Labelled:
    sets = row_sets(data / "sequences")
    return {name: (values, _changes(labels)) for name, values, labels in sets if name.startswith(prefix)}


def _score(sets: Labelled, *, given: bool, **params: Any) -> float:
    scores = []
    for values, truth in sets.values():
        model = OrderedFuzzyCMeans(len(truth) + 1 if given else "auto", **params).fit(values)
        scores.append(covering(truth, model.boundaries_, len(values)))
    return float(np.mean(scores))


def _best_of_ruptures(sets: Labelled) -> tuple[str, float]:
    """Its best mean over Binseg and two kernels, on raw and on standardised columns, given the count."""
    import ruptures

    scores: dict[str, list[float]] = {}
    for values, truth in sets.values():
        step = -(-len(values) // PEER_SAMPLES)
        searches = {
            "Binseg": ruptures.Binseg("l2", jump=5 if len(values) > 500 else 1),
            "KernelCPD linear": ruptures.KernelCPD("linear"),
            "KernelCPD rbf": ruptures.KernelCPD("rbf"),
        }
        for form, columns in (("raw", values), ("standardised", values / values.std(axis=0))):
            for name, search in searches.items():
                found = step * np.array(search.fit(columns[::step]).predict(len(truth))[:-1])
                scores.setdefault(f"{name}, {form}", []).append(covering(truth, found, len(values)))
    return max(((name, float(np.mean(each))) for name, each in scores.items()), key=lambda pair: pair[1])


def _beside(what: str, ours: float, peer: str, theirs: float) -> Figure:
    return Figure(what, f"{ours:.3f}", f"{peer} {theirs:.3f}", f"{ours / theirs:.3g}x")


def _states(data: Path) -> Iterator[Figure]:
    listed = pd.read_csv(data / "states.csv", index_col="dataset")["states"]
    for prefix in ("mocap", "occupancy", "skab"):
        scores = []
        for name, (values, changes) in _collection(data, prefix).items():
            truth = np.repeat(listed[name].split(","), np.diff(np.r_[0, changes, len(values)]))
            scores.append(adjusted_mutual_info_score(truth, OrderedFuzzyCMeans(states="auto").fit_predict(values)))
        yield Figure(f"AMI with the states of {len(scores)} {prefix} series, states on auto", f"{np.mean(scores):.3f}")


def accuracy(data: Path) -> Iterator[Figure]:
    tssb = _collection(data, "tssb")
    for given, count, measure in ((False, "unknown", "covering_unknown_k"), (True, "given", "covering_known_k")):
        listed = baselines(data, "sequences", "ClaSP", measure)
        clasp = float(np.mean([listed[name] for name in tssb]))
        what = f"Covering, {len(tssb)} TSSB series, count {count}"
        yield _beside(what, _score(tssb, given=given), "ClaSP (published)", clasp)
    utsa, listed = _collection(data, "utsa"), baselines(data, "sequences", "CLaP", "covering_unknown_k")
    clap = float(np.mean([listed[name] for name in utsa]))
    yield _beside(
        f"Covering, {len(utsa)} UTSA series, count unknown", _score(utsa, given=False), "CLaP (published)", clap
    )
    yield Figure("The same, count given", f"{_score(utsa, given=True):.3f}")
    yield from _states(data)
    yield Figure("TSSB, `patent`", f"{_score(tssb, given=True, variant='patent'):.3f}")
    for prefix in ("skab", "mocap", "occupancy", "nylon"):
        sets = _collection(data, prefix)
        what = f"Covering, {len(sets)} {prefix} series, count given"
        yield _beside(what, _score(sets, given=True), *_best_of_ruptures(sets))
    logs = [sensor_log(random_lengths(3000, 3 + seed % 6, seed=seed), seed=seed) for seed in range(20)]
    synthetic = {str(index): (values, _changes(phases)) for index, (values, phases) in enumerate(logs)}
    for name, sets in (("synthetic sensor logs", synthetic), ("skab logs", _collection(data, "skab"))):
        ours, level = _score(sets, given=False), _score(sets, given=False, features="level")
        yield _beside(f"Covering, {len(sets)} {name}, count unknown", ours, "features=level", level)


def _patent_never_rises() -> Figure:
    values, _ = level_shifts(random_lengths(100_000, 11), columns=4, noise=1)
    objective = [metric.value for metric in OrderedFuzzyCMeans(11, variant="patent").fit(values).metrics_]
    rises = np.count_nonzero(np.diff(objective) > 0)
    return Figure("`patent`, 100,000 x 4: sweeps in which J rose", f"{rises} of {len(objective) - 1}")


def _fit_seconds(values: Any) -> float:
    OrderedFuzzyCMeans().fit(values)
    return seconds(partial(OrderedFuzzyCMeans().fit, values))


def _beside_claspy(data: Path) -> Figure:
    from claspy.segmentation import BinaryClaSPSegmentation

    vars(np).setdefault("trapz", np.trapezoid)  # claspy still uses the name that NumPy 2.4 dropped.
    longest = max((values[:, 0] for values, _ in _collection(data, "tssb").values()), key=len)
    BinaryClaSPSegmentation().fit_predict(longest[:1500])  # It compiles on first use.
    theirs = seconds(lambda: BinaryClaSPSegmentation().fit_predict(longest), repeats=1)
    return speedup(f"TSSB series of {len(longest):,} samples", _fit_seconds(longest), "claspy", theirs)


def speed(data: Path | None) -> Iterator[Figure]:
    from skchange.detectors import MovingWindow

    yield _patent_never_rises()
    if data:
        yield _beside_claspy(data)
    values, phases = level_shifts(random_lengths(10**6, 11), columns=4, noise=1)
    what, ours = "1M x 4 with 10 level shifts, count on auto", _fit_seconds(values)
    model, truth = OrderedFuzzyCMeans().fit(values), _changes(phases)
    theirs = covering(truth, MovingWindow().fit_predict(values), len(values))
    yield Figure(
        f"{what}: Covering", f"{covering(truth, model.boundaries_, len(values)):.5f}", f"MovingWindow {theirs:.5f}"
    )
    yield speedup(what, ours, "MovingWindow", seconds(lambda: MovingWindow().fit_predict(values)))
    yield speedup("The same, `predict`", seconds(partial(model.predict, values)), "its own fit", ours)
    large, _ = level_shifts(random_lengths(10**7, 11), columns=4, noise=1)
    longer = _fit_seconds(large)
    yield Figure("10M x 4", f"{longer:.3g} s", f"1M x 4 {ours:.3g} s", f"{longer / ours:.3g}x the time")
    for size in (len(large) // 2, len(large)):
        grown = extra_memory(partial(OrderedFuzzyCMeans().fit, large[:size]))
        yield Figure(
            f"{size // 10**6}M x 4: extra memory", f"{grown / 1e6:.0f} MB", f"input {large[:size].nbytes / 1e6:.0f} MB"
        )
    yield Figure("5,000 batches of about 120 x 3", f"{_fit_seconds(batches(5000)[0]):.3g} s")
    few, many = (_fit_seconds(episodes(count, [[0], [1]], noise=0.05)[0]) for count in (10_000, 100_000))
    yield Figure("100,000 episodes", f"{many:.3g} s", f"10,000 {few:.3g} s", f"{many / few:.3g}x the time")
