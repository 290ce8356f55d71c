"""Records: the structured values that steps pass on and models are made of.

A record holds arrays, numbers, text, None, lists, tuples, dicts with text keys and other records, so it can
be cached without pickle. A stored model holds none (see `methods/tags.py`), so any may be renamed.
"""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

RECORD_TYPES: dict[str, type] = {}


def _register(cls: type) -> None:
    known = RECORD_TYPES.get(cls.__name__, cls)
    if known.__module__ != cls.__module__:
        raise TypeError(f"{known.__module__} already has a record named {cls.__name__}")
    RECORD_TYPES[cls.__name__] = cls


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that can be cached under its name."""
    _register(cls)
    return dataclass(frozen=True, eq=False)(cls)


@dataclass_transform(eq_default=False)
def draft(cls: type[T]) -> type[T]:
    """A record that its step fills in bit by bit."""
    _register(cls)
    return dataclass(eq=False)(cls)
