import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_source_file_and_only_under_shoal(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "*.duckdb*", "data")
    shutil.copytree(ROOT, tmp_path / "tree", symlinks=True, ignore=ignored)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, tmp_path / "tree"]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    shutil.copytree(tmp_path / "tree/src/shoal", tmp_path / "source/shoal")
    source = tmp_path / "source"
    assert packed == {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
