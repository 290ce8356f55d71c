"""Writes a finished command into a waiting folder, and reads it back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash
from pydantic import BaseModel, PositiveInt

from shoal.engine.codec import encode, file_digest
from shoal.errors import InputError
from shoal.folders import flush_to_disk
from shoal.permissions import copy_access
from shoal.schemas.arrow import arrow_schema, in_chunks
from shoal.schemas.tables import FORMAT_VERSION
from shoal.store.waiting import partial_folder, waiting_name

MANIFEST = "manifest.json"
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4")


class DamagedRunError(RuntimeError):
    """A waiting run no longer matches its checksums."""


class Manifest(BaseModel):
    format: PositiveInt
    command_id: str
    tables: list[str]  # All but runs.
    steps: list[tuple[str, bool, float]]
    export: str | None
    files: dict[str, str]  # Their checksums.
    seal: str | None = None  # The checksum of all the above. Format 1 has none.


class Unsaved(NamedTuple):
    """A finished command in the form in which it is stored."""

    command_id: str
    tables: Mapping[str, Iterable[pa.Table]]
    fits: list[Any]
    steps: list[tuple[str, bool, float]]


def _seal(entries: dict[str, Any]) -> str:
    sealed = {name: value for name, value in entries.items() if name != "seal"}
    return xxhash.xxh3_128_hexdigest(json.dumps(sealed, sort_keys=True).encode())


def _write_table(path: Path, name: str, parts: Iterable[pa.Table]) -> None:
    """Assignments are saved without the columns that they leave empty. `parts` can be gone through twice."""
    schema = arrow_schema(name)
    for key in ("item_id", "observed_at") if name == "assignments" else ():
        if all(part[key].null_count == len(part) for part in parts):
            schema = schema.remove(schema.get_field_index(key))
    with pa.OSFile(str(path.absolute()), "wb") as file, pa.ipc.new_stream(file, schema, options=_COMPRESSED) as writer:
        for chunk in in_chunks(parts):
            writer.write_table(chunk.select(schema.names))


def save_waiting(db: Path, command: Unsaved, export: str | None) -> Path:
    """The folder appears whole or not at all."""
    with partial_folder(db) as folder:
        for name, parts in command.tables.items():
            _write_table(folder / f"{name}.arrows", name, parts)
        encode(command.fits).write(folder / "fits")
        files = {path.name: file_digest(path) for path in folder.iterdir()}
        entries = {
            "command_id": command.command_id,
            "tables": [name for name in command.tables if name != "runs"],
            "steps": command.steps,
            "export": export,
            "format": FORMAT_VERSION,
            "files": files,
        }
        (folder / MANIFEST).write_text(json.dumps(entries | {"seal": _seal(entries)}))
        # Before there is a database, a new file shows the access that it will get.
        model = db if db.exists() else folder / MANIFEST
        for path in [*folder.iterdir(), folder]:
            flush_to_disk(path)
            copy_access(model, path)
        saved = folder.rename(waiting_name(db, command.command_id))
    flush_to_disk(db.parent)
    return saved


def _is_whole(folder: Path, manifest: Manifest) -> bool:
    streams = {f"{name}.arrows" for name in ["runs", *manifest.tables]}
    return (
        len(streams) == len(manifest.tables) + 1
        and streams == {path.name for path in folder.glob("[!.]*.arrows")}
        and manifest.files.keys() == {*streams, "fits"}
        and all(file_digest(folder / name) == digest for name, digest in manifest.files.items())
    )


def read_manifest(folder: Path) -> Manifest:
    """Checks the whole folder. A fault of the machine passes, since it says nothing about the folder."""
    try:
        entries = json.loads((folder / MANIFEST).read_bytes())
        is_newer = entries["format"] > FORMAT_VERSION
        if not is_newer:
            manifest = Manifest.model_validate(entries)
            unsealed = manifest.format == 1 and manifest.seal is None
            if (unsealed or manifest.seal == _seal(entries)) and _is_whole(folder, manifest):
                return manifest
    except (FileNotFoundError, IsADirectoryError, KeyError, TypeError, ValueError):
        is_newer = False
    if is_newer:
        raise InputError("it was saved by a newer Shoal: upgrade to load it")
    raise DamagedRunError(f"{folder} is damaged")


def read_batches(folder: Path, name: str) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str((folder / f"{name}.arrows").absolute())) as file:
        yield from pa.ipc.open_stream(file)
