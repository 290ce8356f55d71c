import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import INNER, column, labels, query, write_curves
from shoal import InnerProductClustering
from shoal.datasets.curves import peaks


@pytest.fixture
def days(shoal):
    curves, truth = peaks(90, length=24)
    write_curves("days.csv", curves)
    return curves, truth


def test_curves_reach_the_database_as_the_estimator_labels_them(shoal, days):
    curves, truth = days
    out = shoal("curves", "days.csv", *INNER, "--direct").out
    assert ari(truth, labels()) == 1
    np.testing.assert_array_equal(labels(), InnerProductClustering().fit_predict(curves))
    assert column("SELECT item_id FROM assignments ORDER BY item") == [f"c{index}" for index in range(90)]
    assert query("SELECT job, kind, method, n_items, n_clusters, flow_run_id FROM runs") == [
        ("days", "curves", "inner-product", 90, 3, None)
    ]
    assert column("SELECT n_items FROM clusters ORDER BY cluster") == sorted(np.bincount(truth), reverse=True)
    mean, spread = np.array(query("SELECT mean, spread FROM profiles WHERE cluster = 1 ORDER BY position")).T
    np.testing.assert_allclose([mean, spread], [curves[labels() == 1].mean(axis=0), curves[labels() == 1].std(axis=0)])
    assert "90 curves in 3 clusters" in out and "█" in out and "silhouette 0." in out
    assert "c0" in shoal("sql", out.split('shoal sql "')[1].split('"')[0]).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["days.csv", "--clusters", "91"], "91 clusters were asked for, but the input has only 90"),
        (["days.csv", "--clusters", "many"], "clusters is 'many'"),
        (["days.csv", "--values", "watts"], "watts"),
        (["days.csv", "--method", "data-field"], "one of shape, inner-product"),
        (["days.csv", "--set", "energy"], "NAME=VALUE"),
        (["days.csv", "--set", "energy=7"], "energy is '7'"),
        (["days.csv", "--set", "colour=red"], "no parameter 'colour'"),
        (["days.csv", "--frobnicate"], "--frobnicate"),
        (["days.csv", "--db", "nowhere/out.duckdb"], "nowhere"),
        (["days.csv", "--db", "days.csv"], "not a DuckDB database"),
        (["days.csv", "--dask", "local"], "--direct"),
    ],
)
def test_bad_input_gets_one_line_and_no_write(shoal, days, arguments, message):
    outcome = shoal("curves", *INNER, "--direct", *arguments, expect=2)
    assert message in outcome.err and outcome.err.count("\n") == 1 and outcome.out == ""
    assert [path.name for path in Path().iterdir()] == ["days.csv"]


def test_a_job_files_paths_start_at_its_folder(shoal, days):
    Path("jobs").mkdir()
    Path("jobs/nightly.toml").write_text(
        'kind = "curves"\ninput = "../days.csv"\nmethod = "inner-product"\nclusters = 2\n[set]\nlength = 12'
    )
    shoal("run", "jobs/nightly.toml", "--direct")
    assert column("SELECT params ->> ['length', 'energy'] FROM runs", "jobs/shoal.duckdb") == [["12", "0.9"]]
    assert query("SELECT count(DISTINCT cluster), count(DISTINCT position) FROM profiles", "jobs/shoal.duckdb") == [
        (2, 12)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "curves"\ninput = "days.csv"\nclustres = 3', "no option 'clustres'"),
        ('kind = "curves"', "'input' is missing"),
        ('input = "days.csv"', "kind is None"),
        ('kind = "curves', "job.toml"),
        ('kind = "curves"\ninput = "days.csv"\n[schedule]\ntimezone = "UTC"', "either cron or interval"),
    ],
)
def test_a_bad_job_file_is_explained(shoal, text, message):
    Path("job.toml").write_text(text)
    assert message in shoal("run", "job.toml", expect=2).err


def test_sql_prints_and_writes_and_keeps_text_as_text(shoal):
    ids = ["=1+1", "@cmd", "-5", "007", "\x1b[2Jx", "[red]x"]
    write_curves("odd.parquet", peaks(6, length=24)[0], ids)
    shoal("curves", "odd.parquet", *INNER, "--direct", "--clusters", 2, "--job", "it's $(odd)")
    wanted = "SELECT item_id FROM latest_assignments ORDER BY item"
    assert shoal("sql", wanted).out.splitlines()[2:] == [*ids[:4], r"\x1b[2Jx", "[red]x"]
    shoal("sql", wanted, "-o", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1:5] == ["'=1+1", "'@cmd", "-5", "007"]
    shoal("sql", wanted, "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["item_id"].tolist() == ids
    assert "it's $(odd)" in shoal("runs").out
    assert "read-only" in shoal("sql", "DELETE FROM runs", expect=2).err
    assert "nope" in shoal("sql", "SELECT nope FROM runs", expect=2).err
    assert ".csv or .parquet" in shoal("sql", wanted, "-o", "out.txt", expect=2).err


def test_reading_commands_never_create_a_database(shoal):
    for arguments in (["sql", "SELECT 1"], ["runs"], ["prune", "--keep", "1"], ["predict", "job", "x.csv", "--direct"]):
        assert "there is no database" in shoal(*arguments, expect=2).err
    assert not list(Path().iterdir())


def test_prune_drops_old_runs_only_when_asked_and_never_the_latest_model(shoal, days):
    for job in ("a", "a", "b", "a"):
        shoal("curves", "days.csv", *INNER, "--direct", "--job", job)
    shoal("prune")
    shoal("prune", "--older-than", 1)
    assert column("SELECT run_id FROM runs ORDER BY 1") == [1, 2, 3, 4]
    shoal("prune", "--keep", 2)
    assert column("SELECT run_id FROM runs ORDER BY 1") == [2, 3, 4]
    shoal("prune", "--older-than", 0)
    for table in ("runs", "assignments", "model_arrays", "run_steps"):
        assert column(f"SELECT DISTINCT run_id FROM {table} ORDER BY 1") == [3, 4]
    shoal("predict", "a", "days.csv", "--direct")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from shoal import *", {"prefect", "duckdb"}),
        ("invoke(['--help']); invoke(['curves', '--help'])", {"prefect", "numba", "sklearn", "duckdb", "numpy"}),
        ("assert invoke(['sql', 'FROM runs']) == invoke(['runs']) == 0", {"prefect", "numba", "sklearn"}),
        ("assert invoke(['curves', 'days.csv', '--direct', '--method', 'inner-product']) == 0", {"prefect", "sklearn"}),
    ],
)
def test_light_commands_stay_light(shoal, days, code, unwanted):
    shoal("curves", "days.csv", *INNER, "--direct")
    script = f"import sys\nfrom shoal.cli.app import invoke\n{code}\nassert not {unwanted} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""
