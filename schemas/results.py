"""The pandera checks that every table passes before it is written."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
from pandera.errors import SchemaError

from shoal.schemas.arrow import arrow_schema


class InvalidResultError(RuntimeError):
    """Shoal computed something that cannot be right, and wrote nothing."""


def _between(low: float = -np.inf, high: float = np.inf, *, nullable: bool = False) -> pandera.Column:
    """Infinity fails whatever the bounds."""
    bounds = pandera.Check.in_range(low, high, bool(np.isfinite(low)), bool(np.isfinite(high)), n_failure_cases=3)
    return pandera.Column(checks=bounds, nullable=nullable)


def _rule(test: Any, meaning: str) -> pandera.Check:
    return pandera.Check(lambda table: bool(np.all(test(table))), error=meaning)


def _follows(table: pd.DataFrame, *keys: str) -> np.ndarray:
    """For each row but the first: whether its keys equal the row before's."""
    return np.all([np.diff(table[key].to_numpy()) == 0 for key in keys], axis=0)


def _memberships_sum_to_one(table: pd.DataFrame) -> np.ndarray:
    starts = np.flatnonzero(np.r_[True, ~_follows(table, "run_id", "item")])
    return np.abs(np.add.reduceat(table["membership"].to_numpy(), starts) - 1) < 1e-5


def _memberships_are_pairs(table: pd.DataFrame) -> bool:
    same = _follows(table, "run_id", "item")
    return bool(np.diff(table["cluster"].to_numpy())[same].all() and not (same[1:] & same[:-1]).any())


def _phases_are_in_order(table: pd.DataFrame) -> pd.Series:
    return table.groupby(["run_id", "item_id"], dropna=False)["phase"].diff().fillna(1) > 0


@cache
def _schema(name: str) -> pandera.DataFrameSchema:
    required, counted, share = pandera.Column(), _between(0), _between(0, 1)
    keyed = {"cluster": counted}
    labelled = {"item": counted, "cluster": _between(0, nullable=True)}
    changes = pandera.Column(checks=pandera.Check.isin(["kept", "new", "returned", "gone", "split", "merged"]))
    columns: dict[str, dict[str, pandera.Column]] = {
        "runs": dict.fromkeys(["job", "kind", "method", "source", "input_hash", "finished_at"], required)
        | dict.fromkeys(["n_items", "n_rejects", "n_clusters"], counted),
        "assignments": labelled | {"confidence": share, "novelty": counted},
        "clusters": keyed | {"n_items": _between(1), "share": share, "weight": counted},
        "profiles": keyed | {"feature": required, "position": counted, "mean": _between(), "spread": counted},
        "totals": keyed | {"feature": required, "usual_total": _between(), "total": _between()},
        "places": keyed
        | dict.fromkeys(["lat", "south", "north"], _between(-90, 90))
        | dict.fromkeys(["lon", "west", "east"], _between(-180, 180))
        | dict.fromkeys(["radius_m", "area_km2", "density"], counted)
        | {"outline": required},
        "segments": keyed | dict.fromkeys(["phase", "first_item", "last_item"], counted) | {"n_items": _between(1)},
        "deviations": keyed | {"phase": counted, "feature": required, "z": _between()},
        "memberships": keyed | {"item": counted, "membership": _between(1e-45, 1)},
        "rejects": {"item": counted, "reason": required},
        "metrics": {"name": required, "value": _between()},
        "candidates": {"method": required, "n_clusters": _between(1), "score": _between(), "chosen": required},
        "checks": {"name": required, "passed": required, "message": required},
        "shoal_files": {"job": required, "digest": required},
        "examples": labelled,
        "cluster_changes": keyed | {"change": changes},
        "run_steps": {"position": counted, "step": required, "cached": required, "seconds": counted},
        "models": {"model": required, "digest": required, "next_number": counted},
        "model_arrays": {"position": counted},
    }
    rules = {
        "memberships": [
            _rule(_memberships_sum_to_one, "a sample's memberships sum to 1"),
            _rule(_memberships_are_pairs, "a sample is in one phase or two"),
        ],
        "segments": [
            _rule(_phases_are_in_order, "a sequence's phases are in order"),
            _rule(lambda table: ~(table["start_time"] > table["end_time"]), "a segment ends after it starts"),
        ],
    }
    keys = {"runs": ["run_id"], "clusters": ["run_id", "cluster"], "models": ["run_id"]}
    return pandera.DataFrameSchema(
        {"run_id": counted} | columns[name], checks=rules.get(name), unique=keys.get(name), name=name
    )


def extreme_rows(table: pa.Table) -> pa.Table:
    """A few rows that fail a range if any row does: each number's least, greatest and first missing one."""
    rows = set()
    for column in table.columns:
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            numbers = column.to_numpy()  # A null becomes NaN, at which both searches stop.
            rows |= {numbers.argmin(), numbers.argmax()}
            if 0 < column.null_count < len(column):
                rows |= {np.nanargmin(numbers), np.nanargmax(numbers)}
    return table.take(sorted(rows))


def check_table(name: str, table: pa.Table) -> pa.Table:
    if not table.schema.equals(arrow_schema(name)):
        raise InvalidResultError(f"the {name} table has the wrong columns")
    schema = _schema(name)
    needed = table.column_names if schema.checks else list(schema.columns)
    try:
        if len(table):
            schema.validate(table.select(needed).to_pandas(use_threads=False), inplace=True)
    except SchemaError as error:
        raise InvalidResultError(f"the {name} table failed a check: {str(error).splitlines()[0]}") from None
    return table
