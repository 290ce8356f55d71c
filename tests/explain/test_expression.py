import re
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from helpers import write_table
from shoal.explain import tree
from shoal.explain.expression import decorated_amounts, write_expression
from shoal.explain.rules import find_rules
from shoal.explain.thresholds import roundest_between


@pytest.fixture(autouse=True)
def _brief_search(monkeypatch):
    monkeypatch.setattr(tree, "REGROWTHS", 8)


def run(fit, path):
    """The rules, their SQL, and what DuckDB makes of it, with -1 for NULL."""
    rules = find_rules(fit)
    sql = write_expression(rules, fit)
    rows = duckdb.connect().sql(f"SELECT coalesce({sql}, -1) FROM '{path}'").fetchall()
    return rules, sql, np.ravel(rows)


def test_names_and_categories_stay_text(labelled, tmp_path):
    amount, kind = 'a" > 0 THEN 9 END; --', "it's; DROP"
    levels = np.array(["x' OR '1'='1", "two\nlines\x1b[2J", "back\\", "select"])
    rows = np.arange(160)
    path = write_table(tmp_path / "a.parquet", pd.DataFrame({amount: rows % 5 * 10, kind: levels[rows % 4]}))
    labels = np.where(rows % 5 == 4, -1, np.array([3, 11, 0, 5])[rows % 4])
    rules, sql, given = run(labelled(path, labels, categories=True), path)
    assert (given.tolist(), rules.agreement) == (labels.tolist(), 1)
    assert "\x1b" not in sql


def test_a_files_flags_padding_and_blanks_are_read_as_shoal_reads_them(labelled, tmp_path):
    rows = np.arange(120)
    frame = pd.DataFrame({"paid": np.where(rows % 2, "Yes", "No"), "town": np.where(rows % 3, " Bath", " York ")})
    frame["spend"] = [*(rows[:-2] % 5 * 100), "NA", -999]
    path, labels = write_table(tmp_path / "a.csv", frame), rows % 2 + 2 * (rows % 3 > 0) + 4 * (rows % 5 > 2)
    _, sql, given = run(labelled(path, labels, categories=True, missing="-999"), path)
    assert given[:-2].tolist() == labels[:-2].tolist()
    assert """NULLIF(TRY_CAST("spend" AS DOUBLE), -999)""" in sql


@pytest.mark.parametrize("blanks_are", [0, 1, 2])
def test_blanks_go_where_their_rows_went(labelled, tmp_path, blanks_are):
    x = np.r_[np.arange(40.0), 100 + np.arange(40.0), np.full(20, np.nan)]
    labels = np.repeat([0, 1, blanks_are], [40, 40, 20])
    fit = labelled(write_table(tmp_path / "a.csv", pd.DataFrame({"x": np.nan_to_num(x)})), labels)
    examples = fit.tables["examples"].drop_columns("readings").append_column("readings", pa.array(x[:, None].tolist()))
    fit = replace(fit, tables={**fit.tables, "examples": examples}, recipe=replace(fit.recipe, with_blanks=["x"]))
    _, _, given = run(fit, write_table(tmp_path / "b.csv", pd.DataFrame({"x": x, "other": 1})))
    assert given.tolist() == labels.tolist()


def test_numbers_that_sql_cannot_read_are_named(labelled, tmp_path):
    path = write_table(tmp_path / "a.csv", pd.DataFrame({"price": [f"${row % 9}.50" for row in range(36)]}))
    fit = labelled(path, (np.arange(36) % 9 > 4).astype(int))
    assert decorated_amounts(find_rules(fit), fit) == ["price"]


def test_thresholds_are_round_and_a_tiny_cluster_is_kept(labelled, tmp_path):
    random = np.random.default_rng(0)
    income = np.r_[random.uniform(0, 41_234, 2000), random.uniform(57_321, 1e5, 1997), [4.1e6, 4.2e6, 4.3e6]]
    path, labels = write_table(tmp_path / "a.csv", pd.DataFrame({"x": income})), np.repeat([0, 1, 2], [2000, 1997, 3])
    _, sql, given = run(labelled(path, labels), path)
    assert given.tolist() == labels.tolist()
    assert sorted(re.findall(r"[<>]=? (\S+)", sql)) == ["2000000", "50000"]


def test_values_too_close_for_float32_are_told_apart(labelled, tmp_path):
    labels = np.arange(60) % 3
    path = write_table(tmp_path / "a.csv", pd.DataFrame({"x": 1e12 + labels}))
    assert run(labelled(path, labels), path)[2].tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("least", "most", "is_whole", "expected"),
    [(3, 4, True, 3), (0, 1, False, 0.5), (-7, 9, False, 0), (1961, 1979, True, 1970), (1, 1 + 2**-52, False, 1)],
)
def test_the_roundest_threshold(least, most, is_whole, expected):
    assert roundest_between(least, most, is_whole) == expected


def test_the_stated_agreement_is_that_on_the_whole_input(labelled, tmp_path):
    """Half of the sample is from a tenth of the rows, whose two clusters are a coin toss that a tree can memorise."""
    random = np.random.default_rng(0)
    values = random.normal(size=(4000, 4))
    labels = np.where(values[:, 0] < 1.28, 0, random.integers(1, 3, 4000))
    path = write_table(tmp_path / "a.csv", pd.DataFrame(values).add_prefix("x"))
    sampled = np.r_[np.flatnonzero(labels == 0)[:100], np.flatnonzero(labels > 0)[:100]]
    rules, sql, given = run(labelled(path, labels, sampled), path)
    assert (given == labels)[sampled].mean() > 0.85 < (given == labels).mean()
    assert rules.agreement == pytest.approx((given == labels).mean(), abs=0.02)
    assert rules.n_conditions == len(re.findall("[<>]", sql)) <= 30


@pytest.mark.filterwarnings("error")
def test_more_clusters_than_conditions_get_the_most_that_fit(labelled, tmp_path):
    labels = np.arange(50)
    path = write_table(tmp_path / "a.csv", pd.DataFrame({"x": labels * 1.5}))
    rules, _, given = run(labelled(path, labels), path)
    assert (rules.n_conditions, (given == labels).sum(), rules.clusters_given) == (30, 31, set(given))


def test_a_border_across_columns_gets_a_weighted_sum(labelled, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 256, (3000, 4), np.uint8), columns=["a", "b", 'c"', "noise"])
    frame["spend"] = np.expm1(random.uniform(0, 10, 3000)).round(2)
    labels = (frame["a"] / 25 - frame["b"] / 25 + frame['c"'] / 25 + np.log1p(frame["spend"]) > 10).to_numpy(int)
    path = write_table(tmp_path / "a.parquet", frame)
    rules, sql, given = run(labelled(path, labels, slice(800)), path)
    assert rules.agreement == pytest.approx((given == labels).mean(), abs=0.02)
    assert (given == labels).mean() > 0.96
    assert 'ln(1.0 + abs("spend"))' in sql
    assert "noise" not in sql


def test_memorised_labels_promise_nothing_for_new_rows(labelled, tmp_path):
    random = np.random.default_rng(0)
    path = write_table(tmp_path / "a.csv", pd.DataFrame(random.normal(size=(100, 5))).add_prefix("x"))
    labels = random.integers(0, 2, 100)
    rules, _, given = run(labelled(path, labels), path)
    assert rules.agreement == pytest.approx((given == labels).mean())
    assert rules.agreement > 0.95 > 0.65 > rules.agreement_when_new
