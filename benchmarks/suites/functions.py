"""The Python functions beside their estimators, and reading PostgreSQL beside pandas."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import shoal
from benchmarks import servers
from benchmarks.estimators import estimator_for
from benchmarks.harness import Figure, extra_memory, seconds, share, speedup
from shoal.datasets.points import blobs, moons
from shoal.engine.job_runner import JobRunner
from shoal.schemas.reading import ReadOptions
from shoal.tasks.ingest import ingest_input

ROWS = """CREATE TABLE readings AS SELECT 'C' || n AS customer, random() AS a, random() AS b, random() AS c, n % 97 AS d
    FROM generate_series(1, 10000000) n"""


def functions() -> Iterator[Figure]:
    inputs = {"1M x 8 blobs": blobs(1_000_000, 8, 6)[0], "1M x 32 blobs": blobs(1_000_000, 32, 10)[0]}
    for name, values in (inputs | {"1M two moons": moons(1_000_000)[0]}).items():
        frame = pd.DataFrame(values).add_prefix("x")
        for method in ("landmark", "propagation"):
            ours, theirs = partial(shoal.points, frame, method=method), partial(estimator_for(method).fit, frame)
            ours(), theirs()
            yield share(f"`shoal.points` on {name}, {method}", seconds(ours, 5), "its estimator", seconds(theirs, 5))


def postgresql() -> Iterator[Figure]:
    from adbc_driver_postgresql import dbapi

    def read() -> None:
        with tempfile.TemporaryDirectory() as scratch:
            ingest_input(ReadOptions(kind="points", input=address), JobRunner(Path(scratch)))

    with servers.postgresql() as (port, user, password):
        address = f"postgresql://{user}:{password}@127.0.0.1:{port}/postgres"
        with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(ROWS)
            cursor.execute("VACUUM readings")
        theirs = partial(pd.read_sql, "SELECT * FROM readings", address.replace(":", "+psycopg:", 1))
        memory = [f"{extra_memory(work) / 1e9:.2f} GB" for work in (read, theirs)]
        yield speedup(
            "Reading 10M x 5 from PostgreSQL", seconds(read), "`pandas.read_sql` on psycopg", seconds(theirs, 1)
        )
        yield Figure("Its peak memory", *memory)


def speed(data: Path | None) -> Iterator[Figure]:
    yield from functions()
    if servers.find_program("initdb"):
        yield from postgresql()
