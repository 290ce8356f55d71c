"""What the commands give with no options, and with the count alone."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, confusion_matrix, roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Figure, baselines, seconds, speedup
from benchmarks.point_scores import score, true_count
from shoal.cli.app import invoke
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner
from shoal.methods.competition import Competition

PEERS = {
    "tables": ("k-means by silhouette", "k-means"),
    "embeddings": ("EVoC", "k-means"),
}


class Outcome(NamedTuple):
    labels: np.ndarray  # By item; -1 for noise and rejects.
    confidence: np.ndarray
    features: list[str]
    rejected: int


def command(kind: str, path: Path, *options: object, db: Path | None = None) -> Outcome:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        db = db or Path(folder) / "shoal.duckdb"
        if invoke([kind, str(path), "--direct", "--db", str(db), *map(str, options)]):
            raise RuntimeError(f"shoal {kind} failed on {path}")
        with duckdb.connect(db, read_only=True) as connection:
            items = connection.sql("""SELECT item, coalesce(cluster, -1) AS cluster, confidence FROM latest_assignments
                UNION ALL SELECT item, -1, 0 FROM rejects SEMI JOIN latest_runs USING (run_id) ORDER BY item""").df()
            [(features, rejected)] = connection.sql("SELECT features, n_rejects FROM latest_runs").fetchall()
    return Outcome(items["cluster"].to_numpy(), items["confidence"].to_numpy(), features, rejected)


def confidence_rank(truth: np.ndarray, found: Outcome) -> float:
    """The chance that a right label has more confidence than a wrong one, with clusters matched to classes."""
    classes, clusters = (np.unique(labels, return_inverse=True)[1] for labels in (truth, found.labels))
    right = linear_sum_assignment(confusion_matrix(clusters, classes), maximize=True)[1][clusters] == classes
    return float(roc_auc_score(right, found.confidence)) if 0 < right.mean() < 1 else np.nan


def _halves(scores: list[float]) -> str:
    both = f"{np.mean(scores):.3f}"
    return both if len(scores) < 10 else f"{both} ({np.mean(scores[::2]):.3f}, {np.mean(scores[1::2]):.3f})"


def _labelled(data: Path, folder: str) -> Iterator[Figure]:
    paths = sorted((data / folder).glob("*.parquet"))
    truths = [pd.read_parquet(path, columns=["label"])["label"].astype(str).to_numpy() for path in paths]
    for given, measure in enumerate(("ari_unknown_k", "ari_known_k")):
        found = [
            command("points", path, *(["--clusters", true_count(truth)] if given else []))
            for path, truth in zip(paths, truths, strict=True)
        ]
        peer = ""
        if folder in PEERS:
            listed = baselines(data, folder, PEERS[folder][given], measure)
            peer = f"{PEERS[folder][given]} {np.mean([listed[path.stem] for path in paths]):.3f}"
        scores = [score(truth, outcome.labels) for truth, outcome in zip(truths, found, strict=True)]
        yield Figure(
            f"Mean ARI on {len(paths)} {folder}, count {'given' if given else 'on auto'}", _halves(scores), peer
        )
        if given:
            ranks = [confidence_rank(truth, outcome) for truth, outcome in zip(truths, found, strict=True)]
            yield Figure("How well confidence ranks the right labels first there (AUC)", f"{np.nanmean(ranks):.3f}")
        else:
            lumped = sum(np.bincount(outcome.labels + 1).max() > 0.9 * len(outcome.labels) for outcome in found)
            yield Figure("Sets with over 90% in one cluster there", str(lumped))


def explained(points: np.ndarray, labels: np.ndarray) -> float:
    means = pd.DataFrame(points).groupby(labels).transform("mean").to_numpy()
    return float(means.var(axis=0).sum() / points.var(axis=0).sum())


def _customers(path: Path) -> Iterator[Figure]:
    auto, five = command("points", path), command("points", path, "--clusters", 5)
    sizes = np.bincount(auto.labels[auto.labels >= 0]) / len(auto.labels)
    yield Figure(f"{path.name} on auto", f"{len(sizes)} segments, largest {sizes.max():.0%}, {auto.rejected} rejected")
    table = pd.read_csv(path, sep=None, engine="python", encoding="cp1252", na_values=" ")
    values = table[five.features].fillna(table[five.features].median())
    logs = StandardScaler().fit_transform(np.log1p(values.loc[:, values.nunique() > 3]))  # Amounts, not flags.
    ours, theirs = (
        explained(logs, five.labels),
        explained(logs, KMeans(5, n_init=10, random_state=0).fit_predict(logs)),
    )
    what = "Variance of the standardised logarithms explained by 5"
    yield Figure(what, f"{ours:.3f}", f"KMeans {theirs:.3f}", f"{ours / theirs:.2f}")
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(5):
            rows = table[five.features].sample(frac=0.9, random_state=seed)
            rows.to_csv(Path(folder) / "part.csv", index=False)
            runs.append(pd.Series(command("points", Path(folder) / "part.csv", "--clusters", 5).labels, rows.index))
    pairs = [first.align(second, join="inner") for place, first in enumerate(runs) for second in runs[:place]]
    yield Figure(
        "Mean ARI between five 90% subsamples", f"{np.mean([adjusted_rand_score(*pair) for pair in pairs]):.2f}"
    )


def accuracy(data: Path) -> Iterator[Figure]:
    for folder in ("tables", "points", "embeddings"):
        yield from _labelled(data, folder)
    for path in sorted((data / "points_large").glob("*.parquet")):
        truth = pd.read_parquet(path, columns=["label"])["label"]
        scores = [adjusted_rand_score(truth, command("points", path, "--seed", seed).labels) for seed in range(3)]
        yield Figure(f"ARI on {path.stem} on auto, three seeds", ", ".join(f"{value:.2f}" for value in scores))
    for path in sorted((data / "customers").glob("*.csv")):
        yield from _customers(path)


def speed(data: Path | None) -> Iterator[Figure]:
    if data is None:
        return
    from evoc import EVoC

    table = pd.read_parquet(data / "points_large" / "MNIST.parquet")
    truth, pixels = table.pop("label"), np.ascontiguousarray(table, np.float32)
    peer, blocks = EVoC(random_state=0), split_rows(pixels)
    peer.fit(pixels[:3000])  # Compiles it.
    ours = seconds(lambda: Competition().fit_blocks(blocks, Runner()))
    yield speedup("MNIST on auto", ours, "EVoC", seconds(lambda: peer.fit(pixels), repeats=1))
    yield Figure("ARI there", "", f"EVoC {adjusted_rand_score(truth, peer.labels_):.2f}")
