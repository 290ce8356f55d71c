"""What an earlier release stored must open whole. Only that release makes an archive: see make_archive.py."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest

from helpers import Analyst, column, execute, killed_after, query
from shoal.engine.codec import encode
from shoal.schemas.tables import FORMAT_VERSION, TABLES, Table
from shoal.store.access import reading, writing
from shoal.store.job_models import write_job_model
from shoal.store.models import latest_models
from shoal.store.numbering import trace_lineage

LABELS = "SELECT job, group_key, item_id, observed_at, cluster, run_id, numbering FROM labels ORDER BY ALL"
LAYOUT = "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"
MODEL_RECORDS = """Box BoxModel Continuum CurveModel Exemplars FieldModel FilterBank FormView Frame Gauges GraphModel
    Grid Grouping JobModel LabelledCells LandmarkIndex LandmarkLabels LandmarkModel Lens NumberedModel
    PatentLandmarkModel PatentModel PhaseModel Phases Projection PropagationModel Representatives Scaling ShapeModel
    TimingView"""


@pytest.fixture
def expected(shoal):
    """Unpacks format 1, and gives what its release made of it."""
    with tarfile.open(Path(__file__).parent / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    return json.loads(Path("expected.json").read_text())


@pytest.fixture
def nothing_waits(expected):
    for folder in Path().glob("*.waiting-*"):
        shutil.rmtree(folder)


def labels_by_job(view):
    return dict(query(f"SELECT job, list(cluster ORDER BY item) FROM {view} GROUP BY job"))


def all_rows(tables):
    return {name: query(f"FROM {name} ORDER BY ALL") for name in tables}


def live_models():
    """The content of each, whatever its stored form."""
    with reading(Path("shoal.duckdb")) as connection:
        jobs = connection.execute("SELECT DISTINCT job FROM latest_runs").fetchall()
        models = [stored for (job,) in jobs for stored in latest_models(connection, job).values()]
    return {stored.run_id: encode(stored.load()).digest() for stored in models}


def table_names():
    return column("SELECT table_name FROM duckdb_tables()")


def test_the_archive_has_every_kind_of_model(expected):
    models = " ".join(column("SELECT model FROM models"))
    assert set(re.findall(r'"record": "(\w+)"', models)) == set(MODEL_RECORDS.split())
    assert {"kept", "new", "gone"} <= set(column("SELECT change FROM cluster_changes"))


def test_waiting_runs_load_and_every_model_keeps_its_labels_and_its_numbers(shoal, expected):
    shoal("runs")
    assert not list(Path().glob("shoal.duckdb.*"))
    assert labels_by_job("latest_assignments") == expected["labels"]
    assert labels_by_job("latest_predictions") == expected["predictions"]
    for job in expected["commands"]:
        shoal("predict", job, f"{job}.csv", "--direct")
    assert labels_by_job("latest_predictions") == expected["labels"]
    differences = """SELECT max(abs(new.confidence - old.confidence)), max(abs(new.novelty - old.novelty))
        FROM latest_predictions new JOIN latest_assignments old USING (job, item)"""
    assert max(query(differences)[0]) < 1e-3

    numbers = "SELECT job, group_key, cluster FROM clusters JOIN latest_runs USING (run_id) ORDER BY ALL"
    before, old_fits = query(numbers), column("SELECT run_id FROM latest_runs ORDER BY job, group_key")
    for command in expected["commands"].values():
        shoal(*command, "--seed", 1)  # An identical model would keep its numbers without the old one being asked.
    assert column("SELECT based_on FROM latest_runs ORDER BY job, group_key") == old_fits
    assert set(query(numbers)) >= set(before)
    assert not [model for model in column("SELECT model FROM models") if '"record"' in model]


@pytest.mark.usefixtures("nothing_waits")
def test_predict_works_before_the_upgrade(shoal, expected):
    with Analyst():
        shoal("predict", "form", "form.csv", "--direct", expect=75)
        assert column("FROM shoal_format") == [1]
    shoal("runs")
    assert labels_by_job("latest_predictions")["form"] == expected["labels"]["form"]


@pytest.mark.usefixtures("nothing_waits")
def test_the_same_model_in_a_newer_form_keeps_its_numbers_without_being_asked():
    with reading(Path("shoal.duckdb")) as connection:
        [previous] = latest_models(connection, "refit").values()
    model = previous.load()
    digest = encode(write_job_model(model)).digest()
    assert digest != previous.digest
    lineage = trace_lineage(previous, model, digest, probe=None, memory=[])
    assert lineage.numbering.numbers.tolist() == previous.numbers.tolist() and lineage.note is None


@pytest.mark.usefixtures("nothing_waits")
def test_a_damaged_model_is_left_as_it_is_and_blocks_nothing(shoal, expected):
    of_job = "run_id IN (SELECT run_id FROM runs WHERE job = '{}')".format
    execute(f"DELETE FROM model_arrays WHERE position = 0 AND {of_job('unscaled')}")
    execute(f"UPDATE models SET model = 'not JSON' WHERE {of_job('weights')}")
    damaged = f"FROM models WHERE {of_job('unscaled')} OR {of_job('weights')} ORDER BY run_id"
    before = query(damaged)
    shoal("predict", "refit", "refit.csv", "--direct")
    assert column("FROM shoal_format") == [FORMAT_VERSION] and query(damaged) == before
    assert "is damaged" in shoal("predict", "unscaled", "unscaled.csv", "--direct", expect=2).err
    shoal(*expected["commands"]["unscaled"])
    shoal("predict", "unscaled", "unscaled.csv", "--direct")


@pytest.mark.usefixtures("nothing_waits")
def test_reading_changes_nothing_and_sees_the_newest_views(shoal):
    execute("""INSERT INTO runs SELECT * REPLACE (run_id + 1000 AS run_id, 'later' AS command_id) FROM runs
        WHERE job = 'groups' AND group_key = 'east'""")
    before = Path("shoal.duckdb").read_bytes()
    assert "continuum" in shoal("runs").out
    assert shoal("sql", "SELECT group_key FROM latest_runs WHERE job = 'groups'").out.split()[2:] == ["east"]
    assert "west" not in shoal("sql", "FROM latest_assignments WHERE job = 'groups'").out
    shoal("report", "refit")
    assert Path("shoal.duckdb").read_bytes() == before


@pytest.mark.usefixtures("nothing_waits")
def test_the_upgrade_keeps_every_row_and_a_kill_during_it_leaves_the_old_format_whole(shoal):
    execute("CREATE VIEW mine AS SELECT job FROM latest_runs")
    tables, layout = table_names(), query(LAYOUT)
    rows = all_rows(tables)
    old_columns = dict(
        query("SELECT table_name, string_agg('\"' || column_name || '\"') FROM duckdb_columns() GROUP BY 1")
    )
    converted = {"models", "model_arrays", "shoal_format"}
    kept = [f"SELECT {old_columns[name]} FROM {name} ORDER BY ALL" for name in tables if name not in converted]
    kept.append("SELECT * EXCLUDE (model, digest) FROM models ORDER BY ALL")
    kept_rows, models = list(map(query, kept)), live_models()
    with reading(Path("shoal.duckdb")) as connection:
        labelled = connection.execute(LABELS).fetchall()
    killed_after("shoal.store.database:upgrade", "prune", "--keep", "99")
    assert (all_rows(table_names()), query(LAYOUT)) == (rows, layout)

    shoal("prune", "--keep", 99)
    assert list(map(query, kept)) == kept_rows and live_models() == models
    assert column("FROM shoal_format") == [FORMAT_VERSION]
    assert query(LABELS) == labelled and len(labelled) > 500
    assert set(column("FROM shoal_commands")) == set(column("SELECT command_id FROM runs"))
    assert int.from_bytes(Path("shoal.duckdb").read_bytes()[12:20], "little") == 64  # The storage version of 1.0.
    assert "refit" in column("FROM mine")
    execute("DROP VIEW mine")
    with writing(Path("new.duckdb")):
        pass
    assert query(LAYOUT) == query(LAYOUT, "new.duckdb")


@pytest.mark.usefixtures("nothing_waits")
def test_new_tables_and_columns_follow_from_their_definition(monkeypatch):
    monkeypatch.setitem(TABLES, "remarks", Table("New.", {"text": ("VARCHAR", "New.")}))
    monkeypatch.setitem(TABLES["runs"].columns, "mood", ("VARCHAR", "New."))
    for opening in (reading, writing):
        with opening(Path("shoal.duckdb")) as connection:
            assert connection.execute("SELECT DISTINCT mood FROM latest_runs").fetchall() == [(None,)]
            assert connection.execute("FROM remarks").fetchall() == []
    assert column("SELECT DISTINCT mood FROM runs") == [None]


@pytest.mark.usefixtures("nothing_waits")
def test_a_users_table_is_not_taken_for_a_new_one(shoal):
    execute("CREATE TABLE shoal_exports AS SELECT 1 AS mine")
    assert "'shoal_exports' that is not Shoal's" in shoal("points", "refit.csv", "--direct", expect=2).err
    assert column("FROM shoal_format") == [1]
    with pytest.raises(duckdb.CatalogException):
        query("FROM shoal_commands")


def test_an_unsealed_manifest_cannot_start_an_export_or_drop_a_table(shoal, expected):
    first, second, *_ = (folder / "manifest.json" for folder in sorted(Path().glob("*.waiting-*")))
    first.write_text(json.dumps(json.loads(first.read_text()) | {"export": str(Path("elsewhere").absolute())}))
    second.write_text(json.dumps(json.loads(second.read_text()) | {"tables": ["rejects"]}))
    shoal("runs")
    assert not Path("elsewhere").exists() and len(list(Path().glob("*.damaged-*"))) == 1
    assert labels_by_job("latest_assignments")["waiting"] == expected["labels"]["waiting"]
