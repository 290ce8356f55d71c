"""A stored model names nothing in the code, and holds all that its predictions depend on."""

import json
import tarfile
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from helpers import column, write_points
from shoal import InputError
from shoal.datasets.points import blobs
from shoal.engine.blocks import split_rows
from shoal.engine.codec import decode, encode, read_parts
from shoal.engine.records import RECORD_TYPES
from shoal.engine.runner import Runner
from shoal.methods.landmark.method import LandmarkMethod
from shoal.numerics.neighbours.nearest import LandmarkIndex
from shoal.store.access import reading
from shoal.store.job_models import read_job_model, write_job_model
from shoal.store.models import latest_models


@pytest.fixture(scope="module")
def every_kind_of_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    with tarfile.open(Path(__file__).parent / "format-1.tar.xz") as archive:
        archive.extract("./shoal.duckdb", folder, filter="data")
    with reading(folder / "shoal.duckdb") as connection:
        jobs = connection.execute("SELECT DISTINCT job FROM latest_runs ORDER BY 1").fetchall()
        return [stored.load() for (job,) in jobs for stored in latest_models(connection, job).values()]


def through_bytes(stored):
    tree, buffers = encode(stored)
    return decode(json.loads(tree), [bytearray(buffer) for buffer in buffers])


def retuned(value):
    """With every number changed, so that a field left to its default shows. An index follows from its landmarks."""
    if is_dataclass(value) and not isinstance(value, LandmarkIndex):
        return replace(value, **{field.name: retuned(getattr(value, field.name)) for field in fields(value)})
    if isinstance(value, tuple):
        return tuple(map(retuned, value))
    return value + 1 if type(value) in (int, float) else value


def test_every_field_of_every_model_comes_back(every_kind_of_model):
    for model in every_kind_of_model:
        changed = retuned(model)
        restored = read_job_model(through_bytes(write_job_model(changed)))
        assert encode(restored).digest() == encode(changed).digest(), model.method


def test_nothing_stored_names_a_class(every_kind_of_model):
    text = " ".join(encode(write_job_model(model)).tree for model in every_kind_of_model)
    assert len(RECORD_TYPES) > 30 and not [name for name in [*RECORD_TYPES, "record"] if f'"{name}"' in text]


def test_neither_does_a_waiting_run(shoal, monkeypatch):
    write_points("points.csv", blobs(90)[0])
    monkeypatch.setattr("shoal.store.queue.shutil.rmtree", lambda folder, **options: None)
    shoal("points", "points.csv", "--direct")
    [fits] = Path().glob("*.waiting-*/fits")
    for text in [json.dumps(read_parts(fits)[0]), *column("SELECT model FROM models")]:
        assert '"job/1"' in text and '"record"' not in text


def tagged_parts(stored):
    if isinstance(stored, dict):
        if "tag" in stored:
            yield stored
        for part in stored.values():
            yield from tagged_parts(part)


def test_a_newer_tag_on_any_part_is_refused_by_name(every_kind_of_model):
    for model in every_kind_of_model:
        stored = write_job_model(model)
        for part in list(tagged_parts(stored)):
            known = part["tag"]
            part["tag"] = known.split("/")[0] + "/99"
            with pytest.raises(InputError, match=f"needs '{part['tag']}'.*upgrade Shoal"):
                read_job_model(stored)
            part["tag"] = known
    with pytest.raises(InputError, match=r"needs 'novel'.*upgrade Shoal"):
        read_job_model(stored | {"method": "novel"})


def test_a_narrowed_index_repeats_the_fit_once_stored():
    points, method = split_rows(blobs(110_000, 8, 12, gap=4)[0]), LandmarkMethod(12, n_landmarks=400)
    fit = method.fit_blocks(points, Runner())
    assert np.isinf(fit.model.model.graph.index.spans).any()
    model = method.read_model(through_bytes(method.write_model(fit.model)))
    for fitted, predicted in zip(fit.assignments, method.predict_blocks(model, points, Runner()), strict=True):
        np.testing.assert_equal(vars(predicted), vars(fitted))
