"""The stored form of a model: plain values and arrays, under a tag that says how to read them and predict."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from shoal.errors import InputError

Stored = dict[str, Any]
T = TypeVar("T")
Readers = Mapping[str, Callable[[Stored], T]]  # By tag.


def unknown_model(name: str) -> InputError:
    return InputError(f"the stored model needs {name!r}, which this Shoal lacks: upgrade Shoal, or fit the job again")


def require_tag(stored: Stored, tag: str) -> None:
    if stored["tag"] != tag:
        raise unknown_model(stored["tag"])


def read_by_tag(stored: Stored, readers: Readers[T]) -> T:
    if stored["tag"] not in readers:
        raise unknown_model(stored["tag"])
    return readers[stored["tag"]](stored)
