"""Objects in S3. Empty files stand in for them, so that local rules choose among them, until one is opened."""

import glob
import uuid
from itertools import takewhile
from pathlib import Path
from typing import Self

from shoal.engine.keys import digest_text
from shoal.errors import InputChangedError, InputError
from shoal.object_store import Bucket
from shoal.readers.formats.files import deciding_files
from shoal.readers.formats.inputs import Files
from shoal.readers.formats.source import Source
from shoal.schemas.reading import ReadOptions


def _candidates(bucket: Bucket) -> list[str]:
    if bucket.is_object(bucket.path):
        return [bucket.path]
    fixed = "/".join(takewhile(lambda part: not glob.has_magic(part), bucket.path.split("/")))
    return bucket.objects_below(fixed)


def _stays_below(path: str) -> bool:
    """A key is any text, and must not lead out of the mirror."""
    return {"", ".", ".."}.isdisjoint(path.split("/"))


class Objects(Files):
    def __init__(self, options: ReadOptions, mirror: Path) -> None:
        self._bucket, self._mirror = Bucket(options.input), mirror
        self._versions: dict[Path, str] = {}
        if not _stays_below(self._bucket.path):
            raise InputError(f"{options.input} has an empty part, or one of dots")
        # Backwards, so that a folder is made before an object that only marks it.
        for key in sorted(filter(_stays_below, _candidates(self._bucket)), reverse=True):
            (mirror / key).parent.mkdir(parents=True, exist_ok=True)
            (mirror / key).touch()
        super().__init__(options, mirror / self._bucket.path)

    def only(self, path: Path) -> Self:
        alone = super().only(path)
        alone._versions = {file: self._versions[file] for file in deciding_files(path) if file in self._versions}
        return alone

    def is_large(self, path: Path) -> bool:
        """Each task would fetch all of it."""
        return False

    def _key(self, file: Path) -> str:
        return str(file.relative_to(self._mirror))

    def _version(self, file: Path) -> str:
        if file not in self._versions:
            self._versions[file] = self._bucket.version(self._key(file))
        return self._versions[file]

    def digests_of(self, path: Path) -> list[str]:
        return [digest_text(self._version(file)) for file in deciding_files(path)]

    def _download(self, file: Path) -> None:
        version, partial = self._version(file), self._mirror / f".{uuid.uuid4().hex}"
        self._bucket.download(self._key(file), partial)
        if self._bucket.version(self._key(file)) != version:
            raise InputChangedError(self.options.input)
        partial.replace(file)

    def open(self, path: Path, scratch: Path, prefix: str) -> Source:
        for file in path.rglob("*") if path.is_dir() else [path]:
            if file.is_file() and file.stat().st_size == 0:
                self._download(file)
        return super().open(path, scratch, prefix)

    def check_unchanged(self) -> None:
        """Each download has seen to that."""
