"""Steps' results on disk, each in a file named by its checksum."""

import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from shoal.engine.blocks import Blocks
from shoal.engine.codec import encode, file_digest, read_value, view_value
from shoal.engine.records import record


@record
class Stored:
    digest: str


class ValueStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, value: Any) -> Stored:
        encoded = encode(value)
        digest = encoded.digest()
        if not self.claim(digest):
            partial = self.folder / f".{uuid.uuid4().hex}"
            try:
                encoded.write(partial)
                partial.replace(self.folder / digest)
            finally:
                partial.unlink(missing_ok=True)
        return Stored(digest)

    def claim(self, digest: str) -> bool:
        """Whether the value is here and whole. It counts as just used, which keeps it from eviction."""
        try:
            os.utime(self.folder / digest)
            return file_digest(self.folder / digest) == digest
        except FileNotFoundError:
            return False

    def get(self, entry: Any) -> Any:
        return read_value(self.folder / entry.digest) if isinstance(entry, Stored) else entry

    def view(self, entry: Any) -> Any:
        """For a caller who keeps many at once, and writes to none."""
        return view_value(self.folder / entry.digest) if isinstance(entry, Stored) else entry


class Entries(Sequence[Any]):
    """Values, some in memory and some `Stored`, which are read each time they are asked for."""

    def __init__(self, store: ValueStore, entries: Sequence[Any]) -> None:
        self.store, self.entries = store, entries

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return self.store.get(self.entries[index])


def entries_of(blocks: Blocks[Any]) -> Sequence[Any]:
    return blocks.values.entries if isinstance(blocks.values, Entries) else blocks.values


def join_blocks(store: ValueStore, parts: Iterable[Blocks[Any]]) -> Blocks[Any]:
    entries, sizes = [], []
    for part in parts:
        entries += list(entries_of(part))
        sizes += part.sizes
    return Blocks(Entries(store, entries), sizes)
