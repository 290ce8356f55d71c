"""Reading from and exporting to a real S3-compatible server."""

import os
import uuid
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import shoal as api
from helpers import EXAMPLES, INNER, column, labels, query
from shoal import object_store
from shoal.object_store import Bucket

pytestmark = pytest.mark.xdist_group("s3")

METERS, DAYS = EXAMPLES["curves"][0], ("--period", "day", *INNER, "--direct")


@pytest.fixture
def s3(shoal, minio_server, relay_to, monkeypatch):
    """A new bucket, with a file of readings for each date below `lake`."""
    (port, user, password), relay, bucket = minio_server, relay_to(minio_server), uuid.uuid4().hex
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", password)
    client = fs.S3FileSystem(endpoint_override=f"http://127.0.0.1:{port}", allow_bucket_creation=True)
    client.create_dir(bucket)

    def put(key, text):
        with client.open_output_stream(f"{bucket}/{key}", compression=None) as file:
            file.write(text.encode())

    for day, own in METERS.groupby(METERS["time"].dt.day):
        put(f"lake/site=a/{day}.csv", own.to_csv(index=False))
    put("lake/_SUCCESS", "")
    put("lake/notes.md", "not data")
    return SimpleNamespace(address=f"s3://{bucket}", bucket=bucket, client=client, put=put, relay=relay)


def test_a_folder_a_pattern_and_an_object_are_read_as_on_disk(s3):
    expected = api.curves(METERS, period="day", method="inner-product").assignments
    for place in ("", "/lake/", "/lake/*/*.csv", "/**/*.csv"):
        found = api.curves(s3.address + place, period="day", method="inner-product", by="site")
        pd.testing.assert_frame_equal(found.assignments.drop(columns="group_key"), expected)
    one = api.curves(f"{s3.address}/lake/site=a/5.csv", period="day", method="inner-product")
    assert (one.job, len(one.labels)) == ("5", 20)
    for place, words in [
        ("/lake/*.pq", "no file matches s3://"),
        ("/nope", "no such file: s3://"),
        ("x/a", "no such file"),
    ]:
        with pytest.raises(api.InputError, match=words):
            api.curves(s3.address + place)


def test_only_new_objects_are_fetched_and_the_export_follows(shoal, s3, monkeypatch):
    def exported(name):
        return pq.read_table(f"{s3.bucket}/out/{name}.parquet", filesystem=s3.client).to_pandas()

    shoal("curves", f"{s3.address}/lake", *DAYS, "--export", f"{s3.address}/out/")
    np.testing.assert_array_equal(exported("latest_assignments")["cluster"], labels())
    shoal("name", "lake", 0, "homes")
    assert exported("latest_clusters")["name"][0] == "homes"
    s3.put("lake/site=a/20.csv", METERS[:24].assign(meter="new").to_csv(index=False))
    fetched, download = [], Bucket.download
    monkeypatch.setattr(Bucket, "download", lambda *given: (fetched.append(Path(given[1]).name), download(*given)))
    assert "Passed over 7 files" in shoal("predict", "lake", s3.address, "--new-only", "--direct").out
    assert fetched == ["20.csv"] and column("SELECT item_id FROM latest_predictions") == ["new"]


def test_a_cut_download_is_tried_again_and_stores_nothing_partial(shoal, s3):
    s3.put("all.csv", METERS.to_csv(index=False))
    s3.relay.cuts, s3.relay.after = 99, 50_000
    assert "failed 4 times" in shoal("curves", f"{s3.address}/all.csv", *DAYS, expect=1).err
    assert not any(Path().iterdir())
    s3.relay.cuts = 2
    shoal("curves", f"{s3.address}/all.csv", *DAYS)
    assert query("SELECT n_items, n_rejects FROM runs") == [(140, 0)] and s3.relay.cuts == 0


def test_a_failed_export_leaves_the_run_stored_and_is_made_up_for(shoal, s3):
    METERS.to_csv("in.csv", index=False)
    s3.relay.cuts = 99
    assert "will be tried again" in shoal("curves", "in.csv", *DAYS, "--export", f"{s3.address}/out").err
    s3.relay.cuts = 0
    shoal("prune", "--keep", 5)
    assert len(pq.read_table(f"{s3.bucket}/out/labels.parquet", filesystem=s3.client)) == 140


def test_keys_come_from_files_or_the_address_and_are_kept_nowhere(
    shoal, s3, minio_server, monkeypatch, files_holding, tmp_path_factory
):
    _, user, password = minio_server
    (config := tmp_path_factory.mktemp("aws") / "config").write_text(
        f"[profile work]\nendpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "guess")
    err = shoal("curves", f"{s3.address}/lake", *DAYS, expect=2).err
    assert "ACCESS_DENIED" in err and "Trying" not in err
    typed = f"s3://{user}:{password}@{s3.bucket}"
    said = shoal("curves", f"{typed}/lake", *DAYS, "--export", f"{typed}/out")
    assert password not in said.out and said.err == "" and files_holding(password) == []

    (keys := config.with_name("keys")).write_text(f"[work]\naws_access_key_id={user}\naws_secret_access_key={password}")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name, value in {"PROFILE": "work", "CONFIG_FILE": config, "SHARED_CREDENTIALS_FILE": keys}.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert object_store.find_endpoint() == f"http://127.0.0.1:{s3.relay.port}"  # Or the next line would go to Amazon.
    shoal("curves", f"{s3.address}/lake", *DAYS)
