"""Labels, checks, names and promotion, on a synthetic fleet."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from benchmarks.fleet import as_table, fleet_day, fleet_table, simulate
from helpers import column, killed_after, labels, query, write_curves, write_points, write_table
from shoal.cli.app import invoke
from shoal.datasets.curves import from_templates, peak_templates
from shoal.datasets.points import blobs

METERS = 120
FIT = ("curves", "fleet.parquet", "--period", "day", "--direct")
LABELS = "SELECT item_id, observed_at, cluster, name, confidence, run_id FROM labels ORDER BY ALL"


@pytest.fixture(scope="module")
def _fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    write_table(folder / "fleet.parquet", fleet_table(METERS, range(14)))
    assert invoke([FIT[0], str(folder / FIT[1]), *FIT[2:], "--db", str(folder / "shoal.duckdb")]) == 0
    return folder


@pytest.fixture
def fleet(shoal, tmp_path, _fitted):
    """A fit of two weeks, as run 1."""
    shutil.copytree(_fitted, tmp_path, dirs_exist_ok=True)


def predict(shoal, table, *options):
    return shoal("predict", "fleet", write_table("night.parquet", table), "--direct", *options).out


def refit(shoal, table, *options, expect=0):
    write_table("fleet.parquet", table)
    return shoal(*FIT, *options, expect=expect).out


def failed():
    return set(column("SELECT name FROM checks WHERE NOT passed AND run_id = (SELECT max(run_id) FROM runs)"))


def late(table, hours):
    return table.assign(kwh=table.groupby("meter")["kwh"].transform(np.roll, 2 * hours))


def test_three_weeks_end_with_one_label_a_meter_and_day_and_no_alarm(tmp_path):
    found = simulate(tmp_path, 60, range(95, 113), refit_every=8)
    assert found.labels == found.distinct_labels == found.meter_days and found.refits == 2
    assert found.alarms == found.held == found.renumbered == found.stale_corrections == 0


def test_a_rerun_changes_nothing_a_correction_wins_and_prune_keeps_all(shoal, fleet):
    ids, readings, truth = fleet_day(METERS, 14)
    predict(shoal, as_table(ids, readings, 14), "--export", "out")
    before = query(LABELS)
    predict(shoal, as_table(ids, readings, 14))
    assert query(LABELS) == before
    [night_shift] = column(f"SELECT cluster FROM latest_predictions WHERE item_id = '{ids[truth == 2][0]}'")
    predict(shoal, as_table(ids[truth == 0][:5], readings[truth == 2][:5], 14), "--export", "out")
    shoal("prune", "--keep", 1)
    changed = set(query(LABELS)) - set(before)
    assert [(row[2], row[5]) for row in changed] == [(night_shift, 4)] * 5 and not failed() & {"shares", "timing"}
    assert duckdb.sql("SELECT count(*) FROM 'out/labels.parquet'").fetchall() == [(len(before),)]


def test_new_only_takes_each_content_once_even_after_prune(shoal, fleet):
    Path("inbox").mkdir()
    command = ("predict", "fleet", "inbox", "--new-only", "--direct")
    for day in (14, 15):
        write_table(f"inbox/{day}.parquet", night := fleet_table(METERS, range(day, day + 1)))
        shoal(*command)
        assert column("SELECT count(*) FROM latest_predictions") == [len(night) // 48]
    shoal("prune", "--keep", 1)
    shutil.copy("inbox/14.parquet", "inbox/copy.parquet")
    shutil.copy("fleet.parquet", "inbox")
    assert "nothing was stored" in shoal(*command).out and column("SELECT max(run_id) FROM runs") == [3]


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (lambda table: table.assign(kwh=table["kwh"] * 1000), "level"),
        (lambda table: table.assign(kwh=0.0), "level"),
        (lambda table: late(table, 2), "timing"),
        (lambda table: table.assign(kwh=np.random.default_rng(0).permutation(table["kwh"])), "timing"),
        (lambda table: table[::2], "interval"),
        (lambda table: table[(table["meter"] % 3 > 0) | (table["time"].dt.hour < 12)], "rejected"),
    ],
    ids=["units", "zeros", "clock", "shuffled", "hourly", "cut"],
)
def test_a_bad_night_fails_a_check(shoal, fleet, spoil, check):
    assert "Failed a check" in predict(shoal, spoil(fleet_table(METERS, range(14, 15))))
    assert check in failed() and "FAILED" in shoal("check", "fleet", expect=3).out


def test_a_meter_far_from_its_own_level_is_novel(shoal, fleet):
    ids, readings, _ = fleet_day(METERS, 14)
    readings[readings.mean(axis=1).argmin()] *= 6
    predict(shoal, as_table(ids, readings, 14))
    novel = column("SELECT item_id::INT FROM latest_predictions WHERE novelty >= 1.2")
    assert novel == [ids[fleet_day(METERS, 14)[1].mean(axis=1).argmin()]] and not failed()
    assert "passed" in shoal("check", "fleet").out


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (lambda table: table[table["meter"] < 3], "items"),
        (lambda table: late(table, 6), "timing"),
        (lambda table: table.assign(kwh=table["kwh"] * 1000), "level"),
        (lambda table: table.rename(columns={"kwh": "volts"}), "columns"),
    ],
    ids=["few", "clock", "units", "columns"],
)
def test_a_bad_refit_is_held_back_and_spoils_nothing(shoal, fleet, spoil, check):
    before = query(LABELS)
    assert "held back" in refit(shoal, spoil(fleet_table(METERS, range(3, 17))), expect=3)
    assert check in failed() and column("SELECT status FROM runs ORDER BY run_id") == ["live", "held"]
    shoal("prune", "--keep", 1)
    assert column("SELECT run_id FROM latest_runs") == [1] and query(LABELS) == before
    assert "every cluster kept its number" in refit(shoal, fleet_table(METERS, range(3, 17)))


def test_other_options_are_deliberate_and_a_candidate_waits(shoal, fleet):
    assert "If it went live" in refit(shoal, fleet_table(METERS, range(14)), "--clusters", 2, "--candidate")
    assert column("SELECT run_id FROM latest_runs") == column("SELECT DISTINCT run_id FROM labels") == [1]
    shoal("report", "fleet", "--run", 2)
    assert "is a candidate" in Path("fleet.html").read_text()
    shoal("promote", "fleet")
    assert column("SELECT count(DISTINCT cluster) FROM labels") == column("SELECT n_clusters FROM latest_runs") == [2]
    refit(shoal, fleet_table(3, range(14)), "--seed", 1)
    assert column("SELECT run_id FROM latest_runs") == [3] and "items" in failed()


def test_numbers_and_names_survive_a_bad_promotion_and_its_rollback(shoal, fleet):
    for cluster in range(4):
        shoal("name", "fleet", cluster, f"<shape> {cluster}")
    good, first = query(LABELS), labels()
    refit(shoal, late(fleet_table(METERS, range(14)), 6), expect=3)
    shoal("promote", "fleet")
    spoilt = set(labels())
    assert query(LABELS) != good and max(spoilt) > 3
    assert "Run 1 is now" in shoal("promote", "fleet", "--run", 1).out and query(LABELS) == good
    assert "already" in shoal("promote", "fleet", "--run", 1).out
    out = refit(shoal, fleet_table(METERS, range(15)), "--export", "out")
    kept = column("SELECT cluster FROM latest_assignments WHERE observed_at < '2025-01-15' ORDER BY item")
    assert np.mean(np.array(kept) == first) > 0.99 and "<shape> 2: 2" in out
    for source in ("labels", "latest_assignments", "id_clusters", "'out/latest_clusters.parquet'"):
        assert column(f"SELECT bool_and(name IS NOT DISTINCT FROM '<shape> ' || cluster) FROM {source}") == [True]
    predict(shoal, fleet_table(METERS, range(15, 16)))
    shoal("report", "fleet", "--run", 4)
    assert "&lt;shape&gt; 1" in (page := Path("fleet.html").read_text()) and "This is a prediction" in page
    assert "<shape> 0: " in shoal("explain", "fleet").out
    refit(shoal, fleet_table(METERS, range(2, 16)), "--method", "inner-product")
    assert column("SELECT count(name) FROM latest_assignments") == [0]
    assert column("SELECT DISTINCT name IS NULL FROM labels WHERE observed_at < '2025-01-03'") == [False]


def test_mistakes_in_promote_and_name_are_explained(shoal, fleet):
    assert "its fits are 1" in shoal("promote", "fleet", "--run", 7, expect=2).err
    assert "it has 0, 1, 2 and 3" in shoal("name", "fleet", 9, "x", expect=2).err
    assert "leave out --group" in shoal("name", "fleet", 0, "x", "--group", "a", expect=2).err
    assert "no run 7" in shoal("report", "fleet", "--run", 7, expect=2).err
    assert "no checks" in shoal("check", "fleet").out
    shoal(*FIT, "--job", "trial", "--candidate")
    assert "only candidates" in shoal("predict", "trial", "fleet.parquet", "--direct", expect=2).err


@pytest.mark.parametrize(
    ("function", "command"),
    [
        ("shoal.store.promoting:add_labels", ("promote", "fleet")),
        ("shoal.store.names:name_cluster", ("name", "fleet", "0", "homes")),
        ("shoal.store.access:mark_exports_stale", ("prune", "--keep", "1")),
    ],
    ids=["promote", "name", "prune"],
)
def test_a_kill_before_the_commit_changes_nothing(shoal, fleet, function, command):
    for count in (2, 3):
        shoal(*FIT, "--clusters", count, "--candidate")
    state = [LABELS, "SELECT run_id, status FROM runs ORDER BY 1", "FROM cluster_names"]
    before = list(map(query, state))
    killed_after(function, *command)
    assert list(map(query, state)) == before
    shoal(*command)
    assert list(map(query, state)) != before


def peaks_at(hours, count, seed):
    curves, truth = from_templates(peak_templates(hours), count, noise=0.1, seed=seed)
    write_curves("days.parquet", curves)
    return np.take(hours, truth)


@pytest.mark.parametrize("view", ["auto", "form"])
def test_a_new_shape_never_takes_an_unchanged_ones_number_and_one_that_returns_gets_its_own(shoal, view):
    numbers = {}
    for seed, hours in enumerate([(8, 13, 19), (3, 3, 3, 8, 13, 19), (3, 8, 19), (3, 8, 13, 19)]):
        truth = peaks_at(hours, 400, seed)
        shoal("curves", "days.parquet", "--clusters", len(set(hours)), "--set", f"view={view}", "--direct")
        shoal("prune", "--keep", 1)
        for hour in set(hours):
            assert numbers.setdefault(hour, number := np.bincount(labels()[truth == hour]).argmax()) == number
        if seed == 1:
            assert query("SELECT cluster, change FROM cluster_changes WHERE change <> 'kept'") == [(3, "new")]
    assert query("SELECT cluster, change FROM cluster_changes WHERE change <> 'kept'") == [(numbers[13], "returned")]


def test_only_the_meters_whose_usual_shape_changed_have_moved(shoal, fleet):
    table = fleet_table(METERS, range(14, 28))
    ids, _, truth = fleet_day(METERS, 14)
    first, second = ids[truth == 1][0], ids[truth == 2][0]
    refit(shoal, table.assign(meter=table["meter"].replace({first: second, second: first})))
    assert sorted(column("SELECT item_id::INT FROM moved_items")) == sorted([first, second])


def test_a_file_that_lost_most_groups_is_held_back_and_points_are_checked_too(shoal):
    points = blobs(1500, 3, 3)[0]
    write_points("rows.csv", points, shop=np.arange(1500) % 5, id=np.arange(1500))
    command = ("points", "rows.csv", "--by", "shop", "--clusters", 3, "--method", "landmark", "--direct")
    shoal(*command)
    shoal("name", "rows", 0, "big", "--group", 2)
    assert query("SELECT DISTINCT group_key, cluster FROM labels WHERE name = 'big'") == [("2", 0)]
    write_table("rows.csv", (whole := pd.read_csv("rows.csv")).query("shop == 0"))
    assert "held back" in shoal(*command, expect=3).out and column("SELECT count(*) FROM latest_runs") == [5]
    assert "Failed" not in shoal("predict", "rows", "rows.csv", "--direct").out
    write_table("rows.csv", whole.assign(x1=whole["x1"] * 100))
    assert "Failed a check in 0: The spread of x1" in shoal("predict", "rows", "rows.csv", "--direct").out


def test_a_flow_ends_in_a_state_that_names_what_went_wrong(shoal, prefect):
    write_points("rows.csv", points := blobs(300)[0])
    command = ("points", "rows.csv", "--method", "data-field", "--job", "named-states")
    shoal(*command, "--direct")
    write_points("rows.csv", points * 1000)
    shoal("predict", "named-states", "rows.csv")
    shoal(*command, expect=3)
    runs = [run for run in prefect.read_flow_runs() if run.name == "named-states"]
    assert sorted(run.state_name for run in runs) == ["ChecksFailed", "HeldBack"]
