"""Machines with no locale and no home folder."""

import os
import subprocess

import pytest

from helpers import SHOAL, column, write_points
from shoal.cli.startup import find_room_for_kernels
from shoal.datasets.points import blobs
from shoal.errors import InputError
from shoal.home import home_folder


def test_names_and_output_need_no_locale(shoal):
    write_points("zähler.csv", blobs(60)[0], größe=[f"é{row}" for row in range(60)])
    bare = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*SHOAL, "points", "zähler.csv", "--id", "größe", "--db", "ö.duckdb", "--direct", "--clusters", "2"]
    done = subprocess.run(command, env=bare, capture_output=True, encoding="utf-8")
    assert done.stdout.startswith("zähler: 60 points"), done.stderr
    assert column("SELECT min(item_id) FROM latest_assignments WHERE job = 'zähler'", "ö.duckdb") == ["é0"]


def test_a_user_who_can_write_neither_home_nor_installation_gets_a_private_temporary_home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "none")})
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    home = home_folder("cache").parent
    find_room_for_kernels()
    assert (home.parent, home.stat().st_mode & 0o777) == (tmp_path, 0o700)
    assert os.environ["NUMBA_CACHE_DIR"] == str(home / "kernels")
    other = os.getuid() + 1
    home.rename(tmp_path / f"shoal-{other}")
    monkeypatch.setattr(os, "getuid", lambda: other)
    with pytest.raises(InputError, match="belongs to another user"):
        home_folder("cache")
