"""Standard input, SQLite, and the passwords in addresses."""

import gzip
import io
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import shoal as api
from helpers import EXAMPLES, column, labels
from shoal.addresses import hide_passwords, split_passwords
from shoal.readers.formats import source

CUSTOMERS = EXAMPLES["points"][0]
CSV = CUSTOMERS.to_csv(index=False).encode()


def test_standard_input_is_read_as_a_file(shoal, monkeypatch):
    for content in (CSV, gzip.compress(CSV), CUSTOMERS.to_parquet()):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert "Read 400 rows from standard input." in shoal("points", "-", "--direct").out
        np.testing.assert_array_equal(labels(), api.points(CUSTOMERS).labels)
    assert column("SELECT DISTINCT job FROM runs") == ["stdin"]
    assert "stdin has 0 rows" in shoal("points", "-", "--direct", expect=2).err


def test_sqlite_is_read_with_its_log_and_its_mixed_columns_and_never_changed(shoal, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    with closing(sqlite3.connect("shop #1?.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = wal")
        CUSTOMERS.to_sql("my customers", connection, index=False)
        connection.execute("UPDATE [my customers] SET spend = 'n/a' WHERE rowid = 399")
        expected = api.points(CUSTOMERS.assign(spend=CUSTOMERS["spend"].mask(CUSTOMERS.index == 398))).labels
        np.testing.assert_array_equal(api.points("shop #1?.db").labels, expected)
    assert len(api.points("shop #1?.db", query="SELECT * FROM [my customers] LIMIT 99;").labels) == 99
    before = set(Path().iterdir())
    for statement in (
        "DELETE FROM [my customers]",
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
        "SELECT nope",
        "",
    ):
        with pytest.raises(api.InputError, match="query"):
            api.points("shop #1?.db", query=statement)
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("typed", "bare", "password"),
    [
        ("postgresql://me:p%40ss@host:5432/db", "postgresql://me@host:5432/db", "p@ss"),
        ("postgres://me@corp:p@s/s?#@host/db", "postgres://me@corp@host/db", "p@s/s?#"),
        ("postgresql://me:123/4@host/db", "postgresql://me@host/db", "123/4"),
        ("postgresql+psycopg://me:pw@host/db?sslmode=require", "postgresql+psycopg://me@host/db?sslmode=require", "pw"),
        ("postgresql://me:pw@host/db?application_name=a@b", "postgresql://me@host/db?application_name=a@b", "pw"),
        (
            "jdbc:postgresql://host:1/db?user=me@corp&password=pw&a=1",
            "jdbc:postgresql://host:1/db?user=me@corp&a=1",
            "pw",
        ),
        ("postgresql://host/db?password=a:b@c", "postgresql://host/db", "a:b@c"),
        ("s3://key:se/cr+et@bucket/a@b.csv", "s3://key@bucket/a@b.csv", "se/cr+et"),
        ("s3://bucket/12:00@b?.csv", "s3://bucket/12:00@b?.csv", None),
        ("postgresql://[::1]:5432/db?user=me@corp", "postgresql://[::1]:5432/db?user=me@corp", None),
        ("folder/a:b@c.csv", "folder/a:b@c.csv", None),
    ],
)
def test_a_password_is_taken_out_of_any_address(typed, bare, password):
    assert split_passwords(typed) == (bare, {"password": password} if password else {})
    assert hide_passwords(f"no {typed} here") == f"no {bare} here"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["mysql://me:hunter2@127.0.0.1/db"], "neither an s3:// nor a postgresql:// address"),
        (["host=127.0.0.1 password=hunter2"], "seems to hold a password"),
        (["in.csv", "--db", "postgresql://me:hunter2@127.0.0.1/db"], "--db is a DuckDB file"),
        (["in.csv", "--secret", "a"], "cannot go with --direct"),
        (["postgresql://me:hunter2@127.0.0.1/db"], "pip install '.[postgresql]'"),
    ],
)
def test_what_cannot_be_reached_is_named_without_its_password(shoal, monkeypatch, arguments, words):
    monkeypatch.setattr("shoal.errors.find_spec", lambda name: None)
    err = shoal("points", *arguments, "--direct", expect=2).err
    assert words in err and "hunter2" not in err
