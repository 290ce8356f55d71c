"""The fit that a page is about, and what is stored of it."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError
from shoal.explain.fit import Fit, read_fit
from shoal.explain.sentences import describe_clusters
from shoal.notes import Topic
from shoal.report.palette import NOISE
from shoal.schemas.views import RUN_NAMES

Row = dict[str, Any]
ITEM_NOUNS = {"day": "daily curve", "week": "weekly curve", "curves": "curve", "points": "point", "segment": "sample"}


def fetch_rows(connection: Connection, query: str, **values: object) -> list[Row]:
    found = connection.execute(query, values)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


class Cluster(NamedTuple):
    number: int
    n_items: int
    share: float
    weight: float


class Profiles(NamedTuple):
    """Each is (clusters, features, positions), with NaN where nothing is stored."""

    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    axis: np.ndarray  # (positions,)


class Examples(NamedTuple):
    values: np.ndarray  # (n, features, positions)
    clusters: np.ndarray
    items: np.ndarray
    ids: list[str]  # Empty without an id column.
    times: np.ndarray  # Seconds since 1970 when the items have dates.


@dataclass(frozen=True)
class Run:
    connection: Connection
    run_id: int
    job: str
    kind: str
    method: str
    params: dict[str, Any]
    options: dict[str, Any]
    features: list[str]
    group_by: str | None
    group_key: str | None
    n_items: int
    n_rejects: int
    notes: list[str]
    note_topics: list[Topic]
    axis_unit: str | None
    based_on: int | None
    source: str
    version: str
    finished_at: datetime
    status: str
    is_prediction: bool

    def rows(self, query: str, **values: object) -> list[Row]:
        """`$run` in the query is this run's id."""
        return fetch_rows(self.connection, query, run=self.run_id, **values)

    def arrays(self, query: str, **values: object) -> dict[str, np.ndarray]:
        """The same by column, with NaN for a NULL number."""
        columns = self.connection.execute(query, {"run": self.run_id, **values}).fetchnumpy()
        return {name: np.ma.filled(column, np.nan) for name, column in columns.items()}

    @property
    def item_noun(self) -> str:
        return ITEM_NOUNS[self.options.get("period", self.kind)]

    @property
    def cluster_noun(self) -> str:
        if self.params.get("states"):
            return "state"
        return "phase" if self.kind == "segment" else "cluster"

    @property
    def file_name(self) -> str:
        return PureWindowsPath(self.source).name  # It splits at either kind of slash.

    @cached_property
    def clusters(self) -> list[Cluster]:
        """Phases in their order, anything else by number."""
        query = """SELECT cluster AS number, n_items, share, weight FROM clusters
            LEFT JOIN (SELECT cluster, min(phase) AS phase FROM segments WHERE run_id = $run GROUP BY cluster)
            USING (cluster) WHERE run_id = $run ORDER BY phase, cluster"""
        return [Cluster(**row) for row in self.rows(query)]

    @property
    def names(self) -> dict[int, str]:
        return {row["cluster"]: row["name"] for row in self.rows(f"FROM ({RUN_NAMES}) WHERE run_id = $run")}

    @property
    def sizes(self) -> np.ndarray:
        return np.array([cluster.n_items for cluster in self.clusters])

    @property
    def n_noise(self) -> int:
        return self.n_items - int(self.sizes.sum())

    def largest(self, most: int) -> list[int]:
        """The places in `clusters` of the largest ones, in order."""
        return sorted(np.argsort(-self.sizes, kind="stable")[:most].tolist())

    @cached_property
    def _fit(self) -> Fit | None:
        try:
            return read_fit(self.connection, self.run_id)
        except InputError:  # The model is damaged, and the rest of the page does without it.
            return None

    @cached_property
    def sentences(self) -> dict[int, str]:
        return describe_clusters(self._fit) if self._fit else {}

    @property
    def embedding(self) -> str | None:
        """The column of lists that the features are the places of."""
        return self._fit.recipe.embedding if self.kind == "points" and self._fit else None

    @cached_property
    def metrics(self) -> dict[str, dict[Any, float]]:
        """By name, then by position, which is None for a single score."""
        query = "SELECT * FROM metrics WHERE run_id = $run AND isfinite(value) ORDER BY position"
        found: dict[str, dict[Any, float]] = {}
        for row in self.rows(query):
            found.setdefault(row["name"], {})[row["position"]] = row["value"]
        return found

    @cached_property
    def profiles(self) -> Profiles:
        query = """WITH named AS (
                SELECT unnest(features) AS feature, generate_subscripts(features, 1) - 1 AS channel
                FROM runs WHERE run_id = $run)
            SELECT cluster, channel, position, axis, mean, spread, low, high
            FROM profiles JOIN named USING (feature) WHERE run_id = $run"""
        found = self.arrays(query)
        numbers = np.array([cluster.number for cluster in self.clusters], int)
        order = np.argsort(numbers)
        places = order[np.searchsorted(numbers[order], found["cluster"])]
        axis = np.full(found["position"].max(initial=0) + 1, np.nan)
        axis[found["position"]] = found["axis"]
        grids = np.full((4, len(numbers), len(self.features), len(axis)), np.nan)
        grids[:, places, found["channel"], found["position"]] = [found[name] for name in Profiles._fields[:4]]
        mean, spread, low, high = grids
        return Profiles(mean, spread, low, high, axis)

    @cached_property
    def examples(self) -> Examples:
        rows = "FROM examples WHERE run_id = $run ORDER BY rowid"
        found = self.arrays(
            f"""SELECT coalesce(cluster, {NOISE}) AS cluster, item, coalesce(item_id, '') AS item_id,
                coalesce(epoch(observed_at), time) AS time {rows}"""
        )
        readings = self.arrays(f"SELECT unnest(readings) AS reading FROM (SELECT readings {rows})")["reading"]
        count = len(found["item"])
        values = readings.reshape(count, len(self.features), -1 if count else 1)
        return Examples(values, found["cluster"], found["item"], found["item_id"].tolist(), found["time"])


def load_run(connection: Connection, run_id: int) -> Run:
    [row] = fetch_rows(connection, "FROM runs WHERE run_id = $run", run=run_id)
    row |= {"connection": connection} | {name: json.loads(row[name]) for name in ("params", "options")}
    row |= {"is_prediction": row["kind"] == "predict", "kind": row["options"].get("kind", row["kind"])}
    return Run(**{name: row[name] for name in Run.__dataclass_fields__})
