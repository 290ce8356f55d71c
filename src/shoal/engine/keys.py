"""A step's cache key: its source and all the source it imports, the libraries, and its arguments' content."""

import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

import shoal
from shoal.engine.blocks import Blocks
from shoal.engine.codec import encode
from shoal.engine.values import Stored, entries_of

LIBRARIES = (
    "charset-normalizer",
    "duckdb",
    "numba",
    "numpy",
    "pandas",
    "pandera",
    "pyarrow",
    "python-calamine",
    "scikit-learn",
    "scipy",
    "tzdata",
)
IMPORT = re.compile(r"^\s*(?:import shoal\.([\w.]+)|from shoal\.?([\w.]*) import (\([^)]*\)|.*))", re.MULTILINE)


def digest_text(*parts: str) -> str:
    return xxhash.xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogateescape"))


@cache
def _read_module(path: Path) -> tuple[str, list[Path]]:
    """A file's digest, and the files of Shoal that it imports."""
    text, names = path.read_text(encoding="utf-8"), []
    for whole, parent, members in IMPORT.findall(text):
        names += [whole or parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    paths = [Path(shoal.__file__).parent / f"{name.strip('.').replace('.', '/')}.py" for name in names]
    return digest_text(text), [found for found in paths if found.is_file()]


@cache
def _library_versions() -> str:
    return " ".join(version(name) for name in LIBRARIES)


@cache
def source_digest(module: str) -> str:
    # The codec gives every stored value its meaning, so every step depends on it.
    pending = [Path(str(sys.modules[name].__file__)) for name in (module, encode.__module__)]
    digests: dict[Path, str] = {}
    while pending:
        if (path := pending.pop()) not in digests:
            digests[path], imported = _read_module(path)
            pending += imported
    return digest_text(_library_versions(), *sorted(digests.values()))


def function_digest(function: Callable[..., Any]) -> str:
    return digest_text(function.__qualname__, source_digest(function.__module__))


def value_digest(value: Any) -> str:
    if isinstance(value, Blocks):
        return digest_text(str(value.sizes), *map(value_digest, entries_of(value)))
    return value.digest if isinstance(value, Stored) else encode(value).digest()
