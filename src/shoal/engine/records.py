"""Records: the structured values that steps pass on and models are made of.

A record holds arrays, numbers, text, None, lists, tuples, dicts with text keys and other records, so it can
be cached and stored without pickle. Stored models name their records and fields: renaming one needs a
migration.
"""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

RECORD_TYPES: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that can be stored under its name."""
    known = RECORD_TYPES.get(cls.__name__, cls)
    if known.__module__ != cls.__module__:
        raise TypeError(f"{known.__module__} already has a record named {cls.__name__}")
    RECORD_TYPES[cls.__name__] = cls
    return dataclass(frozen=True, eq=False)(cls)
