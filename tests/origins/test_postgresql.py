"""Reading from a real PostgreSQL."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

import shoal as api
from helpers import EXAMPLES, column, labels, query

pytestmark = pytest.mark.xdist_group("prefect")

ODD = "p@ss/w:rd?#1"
TYPES = """CREATE TYPE tier AS ENUM ('gold', 'iron');
CREATE SCHEMA other;
CREATE TABLE other."Odd ""types"" " AS SELECT md5(customer)::uuid AS id, spend::numeric(9, 1), visits::numeric::money,
    days_since * interval '1 second' AS days_since, 'gold'::tier, '{}'::jsonb AS more, now() AS seen FROM points;
CREATE VIEW vectors AS SELECT customer, ARRAY[spend, visits, days_since]::numeric[] AS vector FROM points;
CREATE SEQUENCE counter"""


@pytest.fixture(scope="module")
def server(postgresql_server):
    port, user, password = postgresql_server
    address = f"postgresql://{user}:{password}@127.0.0.1:{port}/postgres"
    with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        for kind, (frame, _, _) in EXAMPLES.items():
            cursor.adbc_ingest(kind, pa.Table.from_pandas(frame, preserve_index=False))
        for statement in [*TYPES.split(";"), f"CREATE USER odd PASSWORD '{ODD}' IN ROLE pg_read_all_data"]:
            cursor.execute(statement)
    return postgresql_server


@pytest.fixture
def pg(shoal, server, relay_to, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", server.password)
    relay = relay_to(server)
    place = f"127.0.0.1:{relay.port}/postgres"
    return SimpleNamespace(address=f"postgresql://{server.user}@{place}", place=place, relay=relay)


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_table_gets_the_labels_of_its_data_frame(shoal, pg, kind):
    frame, options, arguments = EXAMPLES[kind]
    shoal(kind, pg.address, "--table", kind, *arguments, "--direct")
    np.testing.assert_array_equal(labels(), getattr(api, kind)(frame, **options).labels)
    shoal("predict", kind, pg.address, "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())


def test_postgresqls_own_types_are_read_as_what_they_mean(pg):
    expected = api.points(EXAMPLES["points"][0], clusters=4)
    found = api.points(pg.address, table='other.Odd "types" ', clusters=4)
    np.testing.assert_allclose(found.profiles["mean"], expected.profiles["mean"], rtol=1e-6)
    assert len(found.assignments["item_id"][0]) == 36 and "tier" in found.summary
    assert "an embedding of 3 numbers" in api.points(pg.address, table="public.vectors", clusters=2).summary
    assert len(api.points(pg.address, query="SELECT spend, spend, 'a%' FROM points LIMIT 50 -- few").labels) == 50


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give --table or --query"),
        (["--table", "point"], "did you mean 'points'"),
        (["--query", "SELECT nope FROM points"], 'column "nope" does not exist'),
        (["--query", "SELECT * FROM points WHERE false;"], "the query has 0 rows"),
        (["--query", "SELECT 1 / (50000 - n) FROM generate_series(1, 60000) n"], "division by zero"),
        (["--query", "SELECT nextval('counter')"], "read-only transaction"),
        (["--query", "SELECT 1; COMMIT; DROP TABLE points"], "multiple commands"),
        (["--query", "DROP TABLE points"], "must be one SELECT"),
        (["--query", "DELETE FROM points RETURNING *"], "syntax error"),
    ],
)
def test_what_the_server_refuses_is_one_message_and_is_not_tried_again(shoal, pg, arguments, words):
    [message] = shoal("points", pg.address, *arguments, "--direct", expect=2).err.splitlines()
    assert words in message and not any(Path().iterdir())


def test_a_cut_connection_is_tried_again_and_stores_nothing_partial(shoal, pg):
    command = ("curves", pg.address, "--table", "curves", "--period", "day", "--direct")
    pg.relay.cuts, pg.relay.after = 4, 100_000
    assert "failed 4 times" in shoal(*command, expect=1).err
    assert not any(Path().iterdir()) and pg.relay.cuts == 0
    pg.relay.cuts = 3
    shoal(*command)
    assert query("SELECT n_items, n_rejects FROM runs") == [(140, 0)] and pg.relay.cuts == 0


def test_libpq_cannot_quote_a_password_from_a_malformed_address():
    with pytest.raises(api.InputError, match="URI") as raised:
        api.points("postgresql://me:hunter2@[::1/db")
    assert "hunter2" not in str(raised.value)


def test_a_refused_login_is_not_tried_again(shoal, pg, prefect):
    err = shoal("points", f"postgresql://odd:guess@{pg.place}", "--table", "points", expect=2).err
    assert "password authentication failed" in err and "guess" not in err and pg.relay.connections == 1


def test_a_password_comes_from_a_file_a_secret_or_the_address_and_is_kept_nowhere(
    shoal, pg, prefect, monkeypatch, files_holding, tmp_path_factory
):
    from prefect.blocks.system import Secret

    from shoal.flows.orchestrated import cluster_points

    monkeypatch.delenv("PGPASSWORD")
    options = {"table": "points", "clusters": 4, "method": "propagation", "variant": "patent"}
    arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
    bare, typed = f"postgresql://odd@{pg.place}", f"postgresql://odd:{ODD}@{pg.place}"
    said = [*shoal("points", typed, *arguments)[1:], *shoal("points", typed, typed, expect=2)[1:]]
    said.append(cluster_points({"kind": "points", "input": f"{bare}?password={ODD}", **options}).text)
    with pytest.raises(api.InputError, match="no password supplied"):
        api.points(bare, **options)
    Secret(value=ODD).save("warehouse")
    said += shoal("points", bare, *arguments, "--secret", "warehouse")[1:]
    assert "no secret named 'nope'" in shoal("points", bare, *arguments, "--secret", "nope", expect=2).err
    (passwords := tmp_path_factory.mktemp("login") / "pgpass").write_text("*:*:*:odd:" + ODD.replace(":", "\\:"))
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    said.append(api.points(bare, **options).report())

    shoal("report", "points")
    assert column("SELECT source FROM runs") == [bare] * 3 and "PGPASSWORD" not in os.environ
    flow_runs = {"flow_runs": {"id": {"any_": column("SELECT flow_run_id FROM runs")}}}
    for name in ("flow_runs", "task_runs", "artifacts"):
        said.append(json.dumps(prefect.request("POST", f"/{name}/filter", json=flow_runs).json()))
    said.append(prefect.request("POST", "/logs/filter", json={"sort": "TIMESTAMP_DESC"}).text)
    assert bare in said[-4] and "w:rd" not in "".join(said)
    assert Path("points.html").exists() and files_holding("w:rd") == []
