"""The results of one run that an explanation draws on, whether just made or read from the database."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from shoal.engine.codec import decode
from shoal.errors import InputError
from shoal.schemas.recipe import Recipe

TABLES = {"clusters": "rowid", "profiles": "rowid", "places": "cluster", "examples": "rowid"}  # And their order.
NOISE = -1


@dataclass(frozen=True)
class Fit:
    tables: Mapping[str, pa.Table]  # Of `TABLES`, those that the run has.
    recipe: Recipe
    features: list[str]
    kind: str
    n_items: int
    axis_unit: str | None = None

    @cached_property
    def sizes(self) -> dict[int, int]:
        """By cluster, in order."""
        return dict(sorted((row["cluster"], row["n_items"]) for row in self.tables["clusters"].to_pylist()))

    @property
    def n_noise(self) -> int:
        return self.n_items - sum(self.sizes.values())

    @cached_property
    def sources(self) -> list[tuple[str, str | None]]:
        """For each feature of a table: its column of the input and, if it is one, its category."""
        levels: Mapping[str, Sequence[str | None]] = self.recipe.levels
        return [(name, level) for name in self.recipe.values for level in levels.get(name, [None])]

    def profile(self, statistic: str) -> np.ndarray:
        """(clusters, features) of a column of `profiles`, with NaN where a cluster has no value."""
        rows = self.tables["profiles"].select(["cluster", "feature", statistic]).to_pandas()
        grid = np.full((len(self.sizes), len(self.features)), np.nan)
        places = pd.Series(range(len(self.features)), self.features)
        places = places[~places.index.duplicated()]
        grid[np.searchsorted(list(self.sizes), rows["cluster"]), places[rows["feature"]]] = rows[statistic]
        return grid

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        """The sampled rows' values, with NaN for a blank, and their clusters."""
        table = self.tables["examples"]
        values = np.asarray(table["readings"].combine_chunks().flatten(), float)
        return values.reshape(len(table), len(self.features)), table["cluster"].fill_null(NOISE).to_numpy()


def _read_recipe(connection: Connection, run_id: int) -> Recipe:
    """Without the rest of the model, whose methods take seconds to load."""
    try:
        [(text,)] = connection.execute("SELECT model FROM models WHERE run_id = ?", [run_id]).fetchall()
        model = json.loads(text)
        members = model.get("dict") or model["fields"]  # The second is format 1's.
        return Recipe.from_stored(decode(members["recipe"], []))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"the stored model of run {run_id} is missing or damaged: fit the job again") from None


def read_fit(connection: Connection, run_id: int) -> Fit:
    query = "SELECT features, kind, options, based_on, n_items, axis_unit FROM runs WHERE run_id = ?"
    [(features, kind, options, based_on, n_items, axis_unit)] = connection.execute(query, [run_id]).fetchall()
    kind, fitted = (json.loads(options)["kind"], based_on) if kind == "predict" else (kind, run_id)
    tables = {
        name: connection.sql(f"FROM {name} WHERE run_id = ? ORDER BY {order}", params=[run_id]).to_arrow_table()
        for name, order in TABLES.items()
    }
    return Fit(tables, _read_recipe(connection, fitted), features, kind, n_items, axis_unit)
