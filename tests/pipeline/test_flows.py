"""Flows on a real Prefect server: tasks, the cache and retries."""

import errno
import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import shoal as package
from helpers import INNER, SHOAL, column, labels, query, wait_for, write_curves
from shoal.datasets.curves import peaks
from shoal.engine import cache
from shoal.flows import jobs
from shoal.flows.stages import Stage
from shoal.folders import working_folder
from shoal.methods.inner_product import method as inner_product
from shoal.serving import prefect_runner

pytestmark = pytest.mark.xdist_group("prefect")

MAIN_STEPS = ["ingest", "resample", "normalise", "gram_matrix", "solve_gram", "assign", "validate", "persist"]
ON_AUTO = ("curves", "days.csv", *INNER)
COMMAND = (*ON_AUTO, "--clusters", "3")  # Half as many tasks.


@pytest.fixture
def truth(shoal, prefect, monkeypatch):
    monkeypatch.setattr(prefect_runner, "RETRY_DELAYS", [0.01] * 3)
    curves, truth = peaks(90, length=24)
    write_curves("days.csv", curves)
    return truth


def steps(cached):
    return column(
        f"SELECT step FROM run_steps JOIN latest_runs USING (run_id) WHERE cached = {cached} ORDER BY position"
    )


def task_runs(prefect, flow_run_id):
    wanted = {"flow_runs": {"id": {"any_": [flow_run_id]}}, "sort": "EXPECTED_START_TIME_ASC"}

    def finished():
        found = prefect.request("POST", "/task_runs/filter", json=wanted).json()
        return found if found and (found[-1]["name"], found[-1]["state_type"]) == ("persist", "COMPLETED") else None

    return wait_for(finished)


def test_each_step_is_a_recorded_task_and_the_result_equals_direct(shoal, prefect, truth):
    shoal(*ON_AUTO)
    [flow_run_id] = column("SELECT flow_run_id FROM runs")
    recorded = [task["name"] for task in task_runs(prefect, flow_run_id)]
    stored = column("SELECT step FROM run_steps ORDER BY position")  # By their ends, and ingest holds parse_files.
    assert recorded == ["ingest", "parse_files", *stored[2:]] and stored[:2] == ["parse_files", "ingest"]
    assert [name for name in recorded if name in MAIN_STEPS] == MAIN_STEPS
    tags = [tag for task in task_runs(prefect, flow_run_id) for tag in task["tags"]]
    assert len(tags) == len(recorded)
    assert list(dict.fromkeys(tags)) == list(get_args(Stage))
    [artifact] = prefect.request(
        "POST", "/artifacts/filter", json={"flow_runs": {"id": {"any_": [flow_run_id]}}}
    ).json()
    assert "90 curves in 3 clusters" in artifact["data"]
    shoal(*ON_AUTO, "--direct", "--db", "direct.duckdb")
    for table in ("assignments", "profiles", "metrics", "candidates", "models"):
        assert query(f"FROM {table}") == query(f"FROM {table}", "direct.duckdb")


def test_only_what_a_change_touches_is_computed_again(shoal, truth):
    shoal(*COMMAND)
    shoal(*COMMAND)
    assert steps(cached=False) == ["persist"]
    shoal(*ON_AUTO, "--clusters", 2)
    assert set(MAIN_STEPS[:5]) <= set(steps(cached=True)) and "assign" in steps(cached=False)

    before = Path("days.csv").stat()
    Path("days.csv").write_text(Path("days.csv").read_text().replace("c7,", "d7,"))
    os.utime("days.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    shoal(*COMMAND)
    assert "ingest" in steps(cached=False) and "assign" in steps(cached=True)
    assert column("SELECT item_id FROM latest_assignments WHERE item = 7") == ["d7"]


def test_a_refit_parses_only_the_files_and_spans_that_are_new(shoal, prefect, truth, monkeypatch):
    def parsed_afresh():
        shoal("curves", "parts", *COMMAND[2:], "--candidate")
        runs = task_runs(prefect, column("SELECT flow_run_id FROM runs ORDER BY run_id")[-1])
        states = [task["state_name"] for task in runs if task["name"] == "parse_files"]
        return states.count("Completed"), len(states)

    monkeypatch.setattr("shoal.readers.formats.source.SPAN_BYTES", 6000)
    monkeypatch.setattr("shoal.readers.formats.text.BLOCK_BYTES", 6000)
    monkeypatch.setattr("shoal.readers.formats.text.BLOCK_BYTES_PER_COLUMN", 1)
    header, *lines = Path("days.csv").read_text().splitlines(keepends=True)
    Path("parts").mkdir()
    for name, rows in {"0": lines[:100], "1": lines[100:200], "2": lines[200:2000]}.items():  # They cut through curves.
        Path(f"parts/{name}.csv").write_text("".join([header, *rows]))
    fresh, tasks = parsed_afresh()
    assert fresh == tasks > 6
    Path("parts/2.csv").write_text("".join([header, *lines[200:2010]]))
    Path("parts/3.csv").write_text("".join([header, *lines[2010:]]))
    assert parsed_afresh() == (2, tasks + 1)
    shoal(*COMMAND, "--direct", "--db", "whole.duckdb")
    assigned = "SELECT * EXCLUDE (run_id) FROM assignments WHERE run_id = (SELECT max(run_id) FROM runs)"
    assert query(assigned) == query(assigned, "whole.duckdb")


@pytest.mark.long
def test_another_process_shares_the_cache_until_any_source_changes(shoal, truth):
    shoal(*COMMAND)
    shutil.copytree(Path(package.__file__).parent, "copy/shoal")
    run_copy = functools.partial(
        subprocess.run, [*SHOAL, *COMMAND], env=os.environ | {"PYTHONPATH": "copy"}, check=True, capture_output=True
    )
    run_copy()
    assert steps(cached=False) == ["persist"]
    with Path("copy/shoal/numerics/quality.py").open("a") as helper:
        helper.write("CHANGED = True\n")
    run_copy()
    assert set(steps(cached=True)) <= {"pick_rows"}  # So few rows are all picked, twice.


def test_a_job_is_checked_once_whoever_starts_its_flow(shoal, truth, monkeypatch):
    from shoal.flows.orchestrated import cluster_curves

    checked = []
    monkeypatch.setattr(jobs, "check_job", checked.append)
    shoal(*COMMAND)
    assert len(checked) == 1
    cluster_curves(checked[0].model_dump(exclude_defaults=True))
    assert len(checked) == 2


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) * 2 // 3] ^= 1
    path.write_bytes(data)


def swap_all(folder):
    paths = sorted(folder.iterdir())
    contents = [path.read_bytes() for path in paths]
    for path, content in zip(paths, contents[1:] + contents[:1], strict=True):
        path.write_bytes(content)


@pytest.mark.parametrize("folder", [cache.values_folder, cache.records_folder])
def test_a_damaged_cache_heals(shoal, truth, folder):
    shoal(*COMMAND)
    for damage in (flip_a_bit, Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:9]), None):
        if damage is None:
            swap_all(folder())
        else:
            list(map(damage, list(folder().iterdir())))
        shoal(*COMMAND)
        assert ari(truth, labels()) == 1
    shoal(*COMMAND)
    assert steps(cached=False) == ["persist"]


def test_the_cache_is_private_and_capped_but_spares_a_live_run(shoal, truth, monkeypatch):
    def size():
        return sum(path.stat().st_size for path in Path("home/cache").rglob("*") if path.is_file())

    with working_folder(cache.scratch_folder(), cache.RUN_PREFIX):
        monkeypatch.setenv("SHOAL_CACHE_SIZE", "30KB")
        shoal(*COMMAND)
        assert size() > 30_000
    shoal(*COMMAND)
    assert 0 < size() <= 30_000
    assert Path("home/cache").stat().st_mode & 0o777 == 0o700
    shoal("prune")
    assert size() == 0


def failing(monkeypatch, error, times):
    calls, real = [], inner_product.solve_gram

    @functools.wraps(real)
    def flaky(*inputs, **params):
        calls.append(1)
        if len(calls) <= times:
            raise error
        return real(*inputs, **params)

    monkeypatch.setattr(inner_product, "solve_gram", flaky)
    return calls


def test_a_passing_fault_is_retried(shoal, prefect, truth, monkeypatch):
    failing(monkeypatch, OSError(errno.EIO, "the disk hiccupped"), times=1)
    shoal(*COMMAND)
    assert ari(truth, labels()) == 1
    attempts = {
        task["name"]: task["run_count"] for task in task_runs(prefect, column("SELECT flow_run_id FROM runs")[0])
    }
    assert (attempts["solve_gram"], attempts["assign"]) == (2, 1)


@pytest.mark.parametrize(
    ("error", "status"), [(package.InputError("bad"), 2), (ZeroDivisionError(), 1), (OSError(errno.ENOSPC, "full"), 1)]
)
def test_a_lasting_fault_gets_one_attempt_and_writes_nothing(shoal, truth, monkeypatch, error, status):
    calls = failing(monkeypatch, error, times=9)
    shoal(*COMMAND, expect=status)
    assert len(calls) == 1 and not list(Path().glob("shoal.duckdb*"))


def test_a_file_that_changes_while_it_is_read_is_read_again(shoal, truth, monkeypatch):
    from shoal.tasks import ingest

    real, original = ingest.read_input, Path("days.csv").read_text()

    def racing(*arguments, **options):
        monkeypatch.setattr(ingest, "read_input", real)
        write_curves("days.csv", peaks(40, length=24)[0])
        return real(*arguments, **options)

    monkeypatch.setattr(ingest, "read_input", racing)
    shoal(*COMMAND)
    Path("days.csv").write_text(original)
    shoal(*COMMAND)
    assert column("SELECT n_items FROM runs ORDER BY run_id") == [40, 90]


def test_groups_share_tasks_and_one_bad_group_loses_no_other(shoal, prefect, truth):
    curves, truth = peaks(302, length=24)
    regions = np.r_[np.arange(300) % 5, 9, 9]
    write_curves("days.csv", curves, region=[f"r{region}" for region in regions])
    out = shoal(*COMMAND, "--by", "region").out
    assert "6 groups, of which 1 failed" in out
    for region in range(5):
        found = column(f"SELECT cluster FROM latest_assignments WHERE group_key = 'r{region}' ORDER BY item")
        assert ari(truth[regions == region], found) == 1
    assert query("SELECT item_id, reason = error FROM rejects JOIN runs USING (run_id) ORDER BY 1") == [
        ("c300", True),
        ("c301", True),
    ]
    names = [task["name"] for task in task_runs(prefect, column("SELECT flow_run_id FROM runs")[0])]
    assert names.count("solve_gram") == names.count("assign") == 1
    shoal(*COMMAND, "--by", "region", "--direct", "--db", "direct.duckdb")
    assert query("FROM assignments") == query("FROM assignments", "direct.duckdb")
    shoal("predict", "days", "days.csv")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())
