"""What Shoal replaces keeps its readers, and what it keeps beside a database has no more than the database."""

import os
import stat
from pathlib import Path

import pytest

from helpers import INNER, Analyst
from shoal.folders import replacing
from shoal.permissions import copy_access

FIT = ("curves", "days.csv", *INNER, "--direct")
OTHER_GROUP = 4321 if os.geteuid() == 0 else max(os.getgroups(), key=lambda gid: gid != os.getegid(), default=-1)


def access(path):
    return stat.S_IMODE(Path(path).stat().st_mode), Path(path).stat().st_gid


def give(path, mode):
    os.chown(path, -1, OTHER_GROUP)
    Path(path).chmod(mode)
    return access(path)


@pytest.mark.parametrize(("mode", "folder_mode", "umask"), [(0o600, 0o700, 0o022), (0o660, 0o770, 0o077)])
def test_waiting_runs_and_new_exports_are_shared_as_the_database_is(shoal, stored, mode, folder_mode, umask, request):
    before = os.umask(umask)
    request.addfinalizer(lambda: os.umask(before))
    _, group = give("shoal.duckdb", mode)
    with Analyst():
        shoal(*FIT, "--export", "out", expect=75)
    [folder] = Path().glob("*.waiting-*")
    assert access(folder) == (folder_mode, group) and set(map(access, folder.iterdir())) == {(mode, group)}
    spill = shoal("sql", "SELECT current_setting('temp_directory')").out
    assert "shoal.duckdb.partial-" in spill
    assert access("out") == (folder_mode, group) and set(map(access, Path("out").iterdir())) == {(mode, group)}


def test_replaced_files_keep_their_mode_and_group(shoal, stored):
    commands = {
        "out/latest_runs.parquet": (*FIT, "--export", "out"),
        "a.csv": ("sql", "FROM runs", "-o", "a.csv"),
        "a.parquet": ("sql", "FROM runs", "-o", "a.parquet"),
        "days.html": ("report", "days"),
    }
    Path("out").mkdir()
    for name, command in commands.items():
        Path(name).touch()
        before = give(name, 0o640)
        shoal(*command)
        assert access(name) == before and Path(name).stat().st_size > 0


def test_a_file_is_private_while_it_is_written(tmp_path):
    with replacing(tmp_path / "a.csv") as partial:
        partial.touch()
        assert access(partial.parent)[0] & 0o777 == 0o700
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(tmp_path, monkeypatch):
    model, new = tmp_path / "model", tmp_path / "new"
    model.touch()
    new.touch()
    if give(model, 0o660)[1] == access(new)[1]:
        pytest.skip("this user has only one group")

    def refuse(*inputs):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    copy_access(model, new)
    assert access(new)[0] == 0o600
