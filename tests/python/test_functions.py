"""`shoal.points`, `curves`, `segment` and `load`."""

import html
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shoal as api
from helpers import EXAMPLES, column, labels, query
from shoal.api import signatures
from shoal.cli.app import app

pytestmark = pytest.mark.usefixtures("shoal")
CUSTOMERS = EXAMPLES["points"][0]


@pytest.mark.parametrize("kind", EXAMPLES)
def test_every_kind_of_table_gets_the_labels_and_rows_that_the_command_gives_its_csv(shoal, kind, monkeypatch):
    frame, options, arguments = EXAMPLES[kind]
    monkeypatch.setenv("SHOAL_HOME", str(Path("home").absolute()))
    result = getattr(api, kind)(frame, **options)
    assert not any(Path().iterdir())
    frame.to_csv("in.csv", index=False)
    shoal(kind, "in.csv", *arguments, "--direct")
    assert len(set(result.labels)) > 2
    np.testing.assert_array_equal(result.labels, labels())
    for data in (pl.from_pandas(frame).lazy(), pa.table(frame), Path("in.csv")):
        np.testing.assert_array_equal(getattr(api, kind)(data, **options).labels, labels())
    stored = api.load("in")
    np.testing.assert_array_equal(stored.labels, labels())
    for name in ("assignments", "clusters", "profiles", "rejects", "candidates", "segments"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(stored, name))
        assert len(getattr(result, name)) == column(f"SELECT count(*) FROM {name}")[0]
    for fit in (result, stored):
        again = fit.predict(frame)
        np.testing.assert_array_equal(again.labels, labels())
        assert "This is a prediction" in again.report()
    assert column("SELECT count(*) FROM runs") == [1]


def test_labels_follow_the_rows_with_rejects_groups_and_a_last_row_of_totals():
    frame = CUSTOMERS.sample(frac=1, random_state=0).assign(shop=np.arange(len(CUSTOMERS)) % 2)
    frame.iloc[5, 1] = np.inf
    frame.loc[-1] = ["all", *frame.iloc[:, 1:4].replace(np.inf, 0).sum(), 0]
    result = api.points(frame, by="shop", clusters=range(4, 6))
    assert len(result.labels) == len(frame) and np.flatnonzero(result.labels < 0).tolist() == [5, len(frame) - 1]
    assert result.rejects[["group_key", "item", "place"]].values.tolist() == [["1", 5, "the table row 5"]]
    assigned = result.assignments
    assert assigned["item_id"].tolist() == frame["customer"].iloc[assigned["item"]].tolist()
    assert assigned["cluster"].tolist() == result.labels[assigned["item"]].tolist()
    np.testing.assert_array_equal(result.predict(frame[:50]).labels, result.labels[:50])
    assert "Where shop is <b>1</b>" in result.report(group="1")


def test_tables_as_people_hold_them():
    options = {"method": "landmark", "clusters": 4}
    expected = api.points(CUSTOMERS, **options)
    numbers = CUSTOMERS.drop(columns="customer")
    mixed = numbers["spend"].astype(object).where(numbers.index > 0, str(numbers["spend"][0]))
    for data in (
        CUSTOMERS.set_index("customer"),
        CUSTOMERS.set_index("customer", drop=False).convert_dtypes(),
        CUSTOMERS.assign(spend=mixed, tier=pd.Categorical(["a", "b"] * 200), tags=[[1, "x"]] * 400),
        pl.from_pandas(CUSTOMERS).with_columns(pl.col("customer").cast(pl.Categorical)),
        duckdb.from_df(CUSTOMERS),
    ):
        pd.testing.assert_frame_equal(api.points(data, **options).assignments, expected.assignments)
    for data in (numbers.to_numpy(), pd.DataFrame(numbers.to_numpy(), index=numbers.index[::-1] * 3)):
        np.testing.assert_array_equal(api.points(data, **options).labels, expected.labels)
    steps = pd.Series(np.repeat([0, 9], 40) + np.arange(80) % 3, pd.period_range("2020-01", periods=80, freq="M"))
    assert api.segment(steps).segments["start_at"].tolist() == [pd.Timestamp("2020-01"), pd.Timestamp("2023-05")]


def test_a_stored_fit_keeps_its_lasting_numbers_and_names_and_holds_no_file(shoal):
    first = api.points(CUSTOMERS, db="shoal.duckdb", job="c", clusters=4)
    shoal("name", "c", 0, "<big>")
    fewer = CUSTOMERS[(first.labels > 0) | (CUSTOMERS.index % 3 == 0)]
    refit = api.points(fewer, db=Path("shoal.duckdb"), job="c", clusters=4)
    np.testing.assert_array_equal(refit.labels, first.labels[fewer.index])
    assert refit.clusters["n_items"].argmin() == 0 and refit.clusters["name"][0] == "<big>"
    loaded = pickle.loads(pickle.dumps(api.load("c")))
    stored = loaded.predict(CUSTOMERS, db="shoal.duckdb")
    np.testing.assert_array_equal(labels("latest_predictions"), first.labels)
    with pytest.raises(api.InputError, match="not the live fit"):
        first.predict(CUSTOMERS, db="shoal.duckdb")
    with pytest.warns(UserWarning, match="the stored live fit stays"):
        held = api.points(CUSTOMERS.assign(spend=1000 * CUSTOMERS["spend"]), db="shoal.duckdb", job="c", clusters=4)
    assert "held back" in held.report() and not held.table("checks")["passed"].all()
    with duckdb.connect("shoal.duckdb"), pytest.warns(UserWarning, match="saved beside it"):
        for result in (stored, loaded.predict(CUSTOMERS), stored.predict(CUSTOMERS)):
            assert result.labels.tolist() == result.assignments["cluster"].tolist() == first.labels.tolist()
        assert len(api.points(CUSTOMERS, db="shoal.duckdb", job="later").clusters) == 4
    shoal("report", "c")
    page = re.fullmatch(r'<iframe sandbox [^>]* srcdoc="([^"<]*)"></iframe>', loaded._repr_html_())[1]
    assert html.unescape(page) == Path("c.html").read_text()
    assert query("SELECT source FROM runs WHERE job = 'later'") == [("the table",)]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (CUSTOMERS, {"id": "costumer"}, "the table has no column 'costumer' for id=; did you mean 'customer'"),
        (CUSTOMERS, {"period": "day"}, "points has no option 'period'"),
        (CUSTOMERS, {"export": "out"}, "export= needs db="),
        (CUSTOMERS, {"export": "out", "candidate": False}, "export= needs db="),
        (CUSTOMERS, {"sheet": "a"}, "sheet= is for a workbook"),
        (CUSTOMERS[:0], {}, "the table has 0 rows"),
        (pd.DataFrame(), {}, "the table has 0 rows"),
        ([1, 2], {}, "the input is a list"),
    ],
)
def test_bad_input_is_named_in_pythons_terms(data, options, words):
    with pytest.raises(api.InputError, match=words):
        api.points(data, **options)


def test_editors_see_the_commands_options():
    assert signatures.STUB.read_text() == signatures.stub_text(), "run python -m shoal.api.signatures"
    for command in app.registered_commands[:3]:
        function = getattr(api, command.name)
        own = set(inspect.signature(function).parameters)
        assert own ^ set(inspect.signature(command.callback).parameters) == {
            "data",
            "input",
            "direct",
            "dask",
            "secret",
        }
        assert all(f" {name}: " in function.__doc__ for name in own)


def test_the_package_loads_no_database_and_the_functions_no_prefect():
    script = "import sys, shoal; print('duckdb' in sys.modules); shoal.points; print('prefect' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\nFalse\n"


def test_the_example_notebook_runs(monkeypatch, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    examples = Path(__file__).parents[2] / "examples"
    notebook = nbformat.read(examples / "tour.ipynb", 4)
    NotebookClient(notebook, timeout=300).execute(cwd=examples)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs) == 3
    assert not [output for output in outputs if output.get("name") == "stderr"]
