"""No waiting run loads twice, blocks another, or is lost to a passing fault. Exports catch up."""

import errno
import json
import shutil
from pathlib import Path

import pytest

from helpers import INNER, column, execute, killed_after, query
from shoal.store import loading, numbering, queue

FIT = ("curves", "days.csv", *INNER, "--direct")
ALL_FOUR = [("days", 3), ("days", 2), ("days", 3), ("other", 3)]


def runs():
    return query("SELECT job, n_clusters FROM runs ORDER BY run_id")


def test_copies_and_archives_add_nothing_even_after_a_prune(shoal, waiting):
    shutil.copytree(waiting[0], "kept")
    copy = shutil.copytree(waiting[0], f"{waiting[0]} copy")
    archive = shutil.make_archive(str(waiting[0]), "tar", waiting[0])
    shutil.copytree(waiting[0], f"shoal.duckdb.waiting-9-{'0' * 32}")
    assert shoal("runs").err == ""
    assert runs() == ALL_FOUR and Path(copy).is_dir() and Path(archive).is_file()
    shoal("prune", "--keep", 1)
    Path("kept").rename(waiting[0])
    shoal("runs")
    assert runs() == ALL_FOUR[2:] and not waiting[0].exists()


@pytest.mark.parametrize(
    "change",
    [{"export": "elsewhere"}, {"format": "2"}, {"seal": None}, []],
    ids=str,
)
def test_a_changed_manifest_is_set_aside_and_blocks_nothing(shoal, waiting, change):
    manifest = waiting[0] / "manifest.json"
    manifest.write_text(json.dumps(change and json.loads(manifest.read_text()) | change))
    assert "is damaged" in shoal("runs").err
    assert runs() == [ALL_FOUR[0], *ALL_FOUR[2:]] and not Path("elsewhere").exists()
    assert [path.name.partition("-")[0] for path in Path().glob("shoal.duckdb.*")] == ["shoal.duckdb.damaged"]


def test_a_run_of_a_newer_format_stays_and_blocks_nothing(shoal, waiting):
    (waiting[0] / "manifest.json").write_text('{"format": 99}')
    assert "upgrade to load it" in shoal(*FIT).err
    assert len(runs()) == 4 and waiting[0].is_dir()


def fail_while_streaming(monkeypatch, folder, error):
    real = loading.read_batches

    def failing(source, name):
        yield from real(source, name)
        if source.name == folder.name and name == "assignments":
            raise error

    monkeypatch.setattr(loading, "read_batches", failing)


def test_a_passing_fault_holds_up_only_its_own_job_which_keeps_its_order(shoal, waiting, monkeypatch):
    with monkeypatch.context() as patch:
        fail_while_streaming(patch, waiting[0], OSError(errno.EIO, "the disk hiccupped"))
        assert "the disk hiccupped" in shoal("runs").err
    assert runs() == [ALL_FOUR[0], ALL_FOUR[3]]
    shoal("runs")
    assert runs() == [ALL_FOUR[0], ALL_FOUR[3], *ALL_FOUR[1:3]]


def test_a_run_that_meets_a_bug_stays_and_blocks_nothing(shoal, waiting, monkeypatch):
    fail_while_streaming(monkeypatch, waiting[0], ZeroDivisionError("a bug"))
    assert "a bug" in shoal(*FIT).err
    assert len(runs()) == 4 and waiting[0].is_dir()


@pytest.mark.parametrize(("error", "loads"), [(KeyError("Renamed"), True), (MemoryError(), False)])
def test_an_unusable_old_model_costs_its_numbers_but_a_passing_fault_does_not(
    shoal, waiting, monkeypatch, error, loads
):
    def failing(*inputs):
        raise error

    monkeypatch.setattr(numbering, "ask_model", failing)
    shoal("runs")
    assert waiting[0].exists() != loads
    assert column("SELECT max(cluster) FROM clusters") == [7 if loads else 2]


def test_a_folder_whose_removal_was_cut_short_is_not_called_damaged(shoal, waiting, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(queue.shutil, "rmtree", lambda folder, **options: (folder / "fits").unlink(missing_ok=True))
        shoal("runs")
    assert shoal("runs").err == ""
    assert runs() == ALL_FOUR and not list(Path().glob("*.waiting-*"))


def exported_run():
    return column("SELECT DISTINCT run_id FROM 'out/latest_assignments.parquet'")


def test_a_kill_before_the_export_leaves_no_log_and_the_next_command_exports(shoal, stored):
    shoal(*FIT, "--export", "out")
    killed_after("shoal.store.queue:load_waiting", *FIT, "--export", "out")
    assert not list(Path().glob("*.wal*"))
    assert (exported_run(), column("SELECT run_id FROM latest_runs")) == ([2], [3])
    shutil.copy("shoal.duckdb", "copy.duckdb")
    shoal("runs", "--db", "copy.duckdb")
    assert exported_run() == [2]
    shoal("runs")
    assert exported_run() == [3]


def test_a_failed_export_is_tried_again_while_its_job_asks_for_it(shoal, stored):
    for name in ("never", "out"):
        Path(name).touch()
        assert f"{name} failed" in shoal(*FIT, "--export", name).err
    Path("out").unlink()
    assert shoal("runs").err == ""
    assert exported_run() == [3]


def test_the_export_follows_a_prune_unless_it_was_removed(shoal, stored):
    shoal(*FIT, "--clusters", 2, "--export", "out")
    shoal(*FIT, "--job", "other", "--export", "removed")
    shutil.rmtree("removed")
    assert query("FROM 'out/moved_items.parquet'") != []
    shoal("prune", "--keep", 1)
    assert query("FROM 'out/moved_items.parquet'") == query("FROM moved_items") == []
    assert not Path("removed").exists()


def test_a_job_whose_model_was_deleted_can_be_fitted_again(shoal, stored):
    execute("DELETE FROM models")
    assert "fit the job again" in shoal("predict", "days", "days.csv", "--direct", expect=2).err
    shoal(*FIT)
    shoal("predict", "days", "days.csv", "--direct")
