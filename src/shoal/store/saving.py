"""Writes a finished command into a waiting folder, and reads it back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from shoal.errors import InputError
from shoal.folders import flush_to_disk, working_folder
from shoal.schemas.arrow import arrow_schema, in_chunks
from shoal.schemas.tables import FORMAT_VERSION
from shoal.store.codec import encode, file_digest
from shoal.store.waiting import waiting_name


class DamagedRunError(RuntimeError):
    """A waiting run no longer matches its checksums."""


def save_waiting(db: Path, manifest: dict[str, Any], tables: Mapping[str, Iterable[pa.Table]], fits: Any) -> Path:
    """The folder appears whole or not at all."""
    with working_folder(db.parent, f"{db.name}.partial") as folder:
        for name, parts in tables.items():
            with pa.ipc.new_stream(str(folder / f"{name}.arrows"), arrow_schema(name)) as writer:
                for chunk in in_chunks(parts):
                    writer.write_table(chunk)
        encode(fits).write(folder / "fits")
        files = {path.name: file_digest(path) for path in folder.iterdir()}
        (folder / "manifest.json").write_text(json.dumps(manifest | {"format": FORMAT_VERSION, "files": files}))
        for path in [*folder.iterdir(), folder]:
            flush_to_disk(path)
        saved = folder.rename(waiting_name(db, manifest["command_id"]))
    flush_to_disk(db.parent)
    return saved


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / "manifest.json").read_text())
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer Shoal: upgrade to load it")
        if all(file_digest(folder / name) == digest for name, digest in manifest["files"].items()):
            return manifest
    except (FileNotFoundError, KeyError, json.JSONDecodeError, UnicodeDecodeError):
        pass
    raise DamagedRunError(f"{folder} is damaged")


def read_batches(folder: Path, name: str) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(folder / f"{name}.arrows")) as file:
        yield from pa.ipc.open_stream(file)
