"""The propagation method beside Genie."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.metrics import adjusted_rand_score

from benchmarks.data import row_sets
from benchmarks.harness import Figure, baselines, seconds, speedup
from benchmarks.point_scores import Labelled, growth, hard_sets, mean_beside, score, true_count
from shoal import PropagationSpectralClustering
from shoal.datasets.points import moons
from shoal.methods.propagation.patent import MAX_ROWS


def _scores(sets: list[Labelled], make: Any) -> list[float]:
    return [score(truth, make(true_count(truth)).fit_predict(points)) for _, points, truth in sets]


def accuracy(data: Path) -> Iterator[Figure]:
    from genieclust import Genie

    listed = baselines(data, "points", "Genie", "ari_known_k")
    public, synthetic = [found for found in row_sets(data / "points") if found[0] in listed], hard_sets()
    for kind, sets, theirs in (
        ("public", public, [listed[name] for name, _, _ in public]),
        ("synthetic hard", synthetic, _scores(synthetic, Genie)),
    ):
        what, given = f"Mean ARI on {len(sets)} {kind} sets", _scores(sets, PropagationSpectralClustering)
        yield mean_beside(f"{what}, count given", given, "Genie", theirs)
        auto = _scores(sets, lambda _: PropagationSpectralClustering())
        yield mean_beside(f"{what}, count on auto", auto, "count given", given)

    small = [found for found in public if len(found[1]) <= MAX_ROWS]
    ours = _scores(small, lambda count: PropagationSpectralClustering(count, variant="patent"))
    what = f"Mean ARI on the {len(small)} public sets that the patent variant takes, count given"
    yield mean_beside(what, ours, "Genie", [listed[name] for name, _, _ in small])


def speed(data: Path | None) -> Iterator[Figure]:
    from genieclust import Genie

    points, truth = moons(1_000_000)
    model, peer = PropagationSpectralClustering(2).fit(points), Genie(2).fit(points[:10_000])
    taken = seconds(lambda: model.fit(points))
    yield speedup("1M two moons", taken, "genieclust", seconds(lambda: peer.fit(points)))
    ours, theirs = ([adjusted_rand_score(truth, fitted.labels_)] for fitted in (model, peer))
    yield mean_beside("ARI there", ours, "genieclust", theirs)
    yield from growth(model, points, taken)
