"""Runs what the manual shows: its `sh`, `sql` and `python` blocks, and every job file."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

from helpers import query

ROOT = Path(__file__).parent.parent
# The commands page comes early, since it makes the jobs that the others query.
PAGES = list(dict.fromkeys([ROOT / "README.md", ROOT / "docs/commands.md", *sorted((ROOT / "docs").rglob("*.md"))]))


def copy_examples():
    shutil.copytree(ROOT / "config", "config")
    Path("examples").mkdir()
    runpy.run_path(shutil.copy(ROOT / "examples/make_data.py", "examples"), run_name="__main__")


def test_every_job_file_finds_the_groups_that_its_data_was_made_with(shoal):
    copy_examples()
    for path in sorted(Path("config").glob("*.toml"), key=lambda path: path.stem in ("predict", "meter-segments")):
        shoal("run", path, "--direct")
    assert dict(query("SELECT method, n_clusters FROM latest_runs WHERE job <> 'meter-segments'")) == {
        "shape": 4,
        "inner-product": 4,
        "landmark": 4,
        "propagation": 2,
        "data-field": 3,
        "ordered-fcm": 4,
    }
    sizes = "SELECT n_items FROM clusters c JOIN (SELECT run_id FROM runs WHERE job = 'meter-segments') USING (run_id)"
    assert sorted(query(sizes)) == [(5,), (5,), (10,)]


def test_the_manuals_commands_queries_and_code_work(shoal):
    copy_examples()
    shoal("run", "config/shape.toml", "--direct")
    for page in PAGES:
        printed = None
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            if language == "sh":
                for line in re.findall(r'^shoal (?:[^"\n]|"[^"]*")*', block, re.MULTILINE):
                    printed = shoal(*shlex.split(line, comments=True)[1:]).out
            elif language == "output":
                assert printed == block, page.name
            elif language == "sql":
                assert query(block), block
            elif language == "python":
                exec(block, {})


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
