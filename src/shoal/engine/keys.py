"""A step's cache key: its name, Shoal's source, the libraries' versions, and its arguments' content."""

import os
from collections.abc import Callable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import xxhash

from shoal.engine.blocks import Blocks
from shoal.engine.codec import encode
from shoal.engine.values import Stored, entries_of

# Those that a step's result can depend on.
LIBRARIES = (
    "charset-normalizer",
    "deltalake",
    "duckdb",
    "llvmlite",
    "numba",
    "numpy",
    "pandas",
    "pandera",
    "pyarrow",
    "pydantic",
    "python-calamine",
    "scikit-learn",
    "scipy",
    "tzdata",
)


def digest_text(*parts: str) -> str:
    return xxhash.xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogateescape"))


def _installed_version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # An extra.
        return "absent"


def _source_files() -> list[Path]:
    # In a checkout, flows, tasks and schemas are links.
    folders = os.walk(Path(__file__).parents[1], followlinks=True)
    return sorted(Path(folder, name) for folder, _, names in folders for name in names if name.endswith(".py"))


def _digest_source(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


@cache
def code_digest() -> str:
    """Of all of Shoal, so that no way for one module to reach another can be missed."""
    return digest_text(*map(_installed_version, LIBRARIES), *map(_digest_source, _source_files()))


def function_digest(function: Callable[..., Any]) -> str:
    return digest_text(function.__module__, function.__qualname__, code_digest())


def value_digest(value: Any) -> str:
    if isinstance(value, Blocks):
        return digest_text(str(value.sizes), *map(value_digest, entries_of(value)))
    return value.digest if isinstance(value, Stored) else encode(value).digest()
