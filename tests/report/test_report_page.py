"""The sections that every report has."""

import re
import subprocess
import sys

import pytest

from helpers import query
from shoal.errors import InputError
from shoal.report.palette import style_of

NUMBERED = ("assignments", "clusters", "profiles", "examples", "places", "segments", "memberships")


def set_metrics(*rows):
    values = ", ".join(f"($run, '{name}', {position or 'NULL'}, {value})" for name, position, value in rows)
    return f"DELETE FROM metrics WHERE run_id = $run; INSERT INTO metrics VALUES {values}"


def test_command_writes_the_page_without_local_folders(shoal, fitted, tmp_path):
    shoal("report", "birds", "-o", "out.html", "--db", fitted)
    html = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "From birds.csv" in html
    assert "private-folder" not in html


def test_sizes_and_rejects(report):
    page = report("birds")
    assert "298 points fall into 2 clusters by mass_g, bill_mm and age" in page.text("summary")
    assert [row[:3] for row in page.rows("sizes")] == [["0", "198", "66.4%"], ["1", "100", "33.6%"]]
    assert page.rows("rejects") == [["bill_mm is missing", "2", "birds.csv line 6, r4"]]


def test_rejects_that_differ_only_in_their_value_share_a_row(report):
    assert [row[:2] for row in report("islands").rows("rejects")] == [["the latitude lat is outside -90 to 90", "2"]]


def test_least_confident_and_most_novel(report):
    edit = """UPDATE assignments SET confidence = item / 1000, novelty = item / 297 WHERE run_id = $run;
        UPDATE assignments SET cluster = NULL WHERE run_id = $run AND item IN (0, 299)"""
    page = report("birds", edit=edit)
    assert [row[0] for row in page.rows("doubtful")[:4]] == ["r1", "r2", "r3", "r5"]
    assert page.rows("novel")[:2] == [["r299", "299", "noise", "1.01"], ["r298", "298", "1", "1.00"]]
    assert "holds for 3 points" in page.text("novel")


@pytest.mark.parametrize(
    ("silhouette", "agreement", "reading"),
    [(0.7, 1, "well separated"), (0.1, 0.99, "hardly mix"), (0.3, 0.9, "shade into"), (0.1, 0.6, "overlap")],
)
def test_without_a_verdict_quality_is_read_from_both_scores(report, silhouette, agreement, reading):
    edit = set_metrics(("silhouette", None, silhouette), ("neighbour_agreement", None, agreement))
    page = report("birds", edit=f"{edit}; UPDATE runs SET notes = [], note_topics = []")
    assert reading in page.text("quality")
    assert [float(row[1]) for row in page.rows("quality")] == [silhouette, agreement]


def test_count_is_explained_by_its_scores_or_its_notes(report):
    edit = set_metrics(("count_score", 1, 0.1), ("count_score", 2, 0.75), ("count_score", 3, 0.5))
    assert "The best was 2 (0.750), and the next 3 (0.500)" in report("days", edit=edit).text("count")
    notes = "UPDATE runs SET notes = ['2 clusters have a dense core.'], note_topics = ['count']"
    edit = set_metrics(("sigma", None, 1)) + f"; {notes}"
    assert "by itself. 2 clusters have a dense core." in report("days", edit=edit).text("count")
    assert "was set to 2" in report("birds").text("count")


def test_changes_since_the_last_run(report):
    assert "no earlier run" in report("birds").text("changes")
    assert report("meters").rows("changes")[0] == ["0", "kept", "60 (71.4%)", "60 (71.4%)"]
    edit = """DELETE FROM cluster_changes WHERE run_id = $run;
        INSERT INTO cluster_changes
            VALUES ($run, 0, 'merged', 7), ($run, 1, 'split', 0), ($run, 9, 'gone', 9);
        DELETE FROM runs WHERE run_id = (SELECT based_on FROM runs WHERE run_id = $run)"""
    page = report("meters", edit=edit)
    assert [row[:2] for row in page.rows("changes")] == [["0", "took in 7"], ["1", "split off 0"], ["9", "gone"]]
    assert "pruned" in page.text("changes")


def test_step_timings(report, fitted):
    steps = query(
        "SELECT step, seconds FROM run_steps JOIN runs USING (run_id) WHERE job = 'log' ORDER BY position", fitted
    )
    expected = [[step.replace("_", " "), f"{seconds:.3f}"] for step, seconds in steps]
    assert [row[:2] for row in report("log").rows("steps")] == expected


def test_groups_are_listed_and_the_largest_is_shown(report, markup):
    page = report("regions")
    failed, north, other = page.rows("groups")
    assert (failed[0], failed[-1][:7]) == ("tiny", "Failed:")
    assert (north[:3], north[-1], other[:2]) == (["north", "84", "2"], "Shown below.", [markup, "14"])
    assert f"{markup}, 14 daily curves" in report("regions", markup).text("summary")


def test_a_group_that_failed_lately_keeps_its_older_fit(report):
    edit = """INSERT INTO runs SELECT * REPLACE (run_id + 100 AS run_id, 'later' AS command_id,
        if(group_key = 'north', 'no luck', error) AS error, if(group_key = 'tiny', 'live', NULL) AS status)
        FROM runs WHERE group_key IN ('north', 'tiny')"""
    rows = report("regions", edit=edit).rows("groups")
    assert rows[0][-1].startswith("Failed: no luck. Figures from")
    assert [row[0] for row in rows] == ["north", "tiny"]  # The third group has left the input.


@pytest.mark.parametrize(
    ("job", "group", "message"),
    [
        ("regions", "east", "no group 'east'; it has 'north'"),
        ("regions", "tiny", "'tiny' could not be clustered: "),
        ("birds", "north", "without --by"),
    ],
)
def test_a_group_without_a_fit_is_refused(report, job, group, message):
    with pytest.raises(InputError, match=message):
        report(job, group)


@pytest.mark.parametrize("job", ["regions", "lots", "channels", "birds"])
def test_users_text_stays_text(report, markup, job):
    text = "'" + markup.replace("'", "''") + "'"
    edit = f"""UPDATE runs SET notes = [{text}], source = {text}, features = [f || {text} FOR f IN features];
        UPDATE profiles SET feature = feature || {text}; UPDATE rejects SET reason = {text}, place = {text}"""
    page = report(job, markup if job == "regions" else None, edit)
    assert "<img" not in page.html
    assert markup in page.texts("making", "li")


@pytest.mark.parametrize("job", ["days", "islands", "log"])
def test_colours_follow_the_lasting_number(report, job):
    edit = "".join(f"UPDATE {table} SET cluster = 5003 - 1000 * cluster WHERE run_id = $run;" for table in NUMBERED)
    page = report(job, edit=edit)
    chips = {chip.text: chip.get("style") for chip in page.find("sizes", "span[@class='chip']")}
    assert all(style_of(number).fill in chips[str(number)] for number in (5003, 4003))
    assert f'fill="{style_of(5003).fill}"' in page.html
    assert style_of(0).fill not in page.html


@pytest.mark.parametrize("job", ["days", "birds", "masses", "islands"])
def test_all_noise(report, job):
    edit = "".join(f"DELETE FROM {table} WHERE run_id = $run;" for table in ("clusters", "profiles", "places"))
    edit += "UPDATE assignments SET cluster = NULL; UPDATE examples SET cluster = NULL"
    page = report(job, edit=edit)
    assert page.rows("sizes")[0][::2] == ["noise", "100.0%"]


@pytest.mark.parametrize("job", ["birds", "days", "log"])
@pytest.mark.parametrize("value", ["0 * {}", "1e-200 * {}", "1e200 * {}", "1e12 + {} / 1000"])
def test_extreme_values_draw(report, job, value):
    changed = ", ".join(f"{name} = {value.format(name)}" for name in ("mean", "low", "high"))
    readings = f"[{value.format('x')} FOR x IN readings]"
    edit = f"UPDATE profiles SET {changed}; UPDATE examples SET readings = {readings}"
    assert not re.search(r"\b(nan|inf)\b", report(job, edit=edit).html)


@pytest.mark.parametrize("job", ["birds", "channels"])
def test_hundreds_of_clusters_make_a_small_page(report, job):
    edit = "".join(
        f"""INSERT INTO {table} SELECT {table}.* REPLACE (range AS cluster) FROM {table}, range(2, 300)
            WHERE run_id = $run AND cluster = 1 {"AND item % 10 = 0" * (table == "examples")};"""
        for table in ("clusters", "profiles", "examples")
    )
    edit += "UPDATE runs SET n_items = (SELECT sum(n_items) FROM clusters WHERE run_id = $run)"
    page = report(job, edit=edit)
    assert len(page.rows("sizes")) == 300
    assert "largest of 300 clusters" in page.html
    assert len(page.html) < 2e6


def test_report_loads_no_heavy_package():
    script = "import sys, shoal.report.page; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"prefect", "numba", "sklearn", "shoal.store", "shoal.readers"} & set(loaded.stdout.split())
