"""Where Shoal keeps its cache and working state, and the settings that come from the environment."""

import os
from pathlib import Path

import platformdirs
from pydantic import ByteSize, NonNegativeFloat, TypeAdapter, ValidationError

from shoal.errors import InputError


def home_folder(*parts: str) -> Path:
    """A folder under `$SHOAL_HOME`. It is private: it holds users' data, and records that Prefect trusts."""
    top = Path(os.environ.get("SHOAL_HOME") or platformdirs.user_data_dir("shoal")).expanduser().absolute()
    folder = top.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    (top / parts[0]).chmod(0o700)
    return folder


def parse_size(text: str, name: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise InputError(f"{name} is {text!r}, but should be a size such as 500MB or 20GB") from None


def cache_limit() -> int:
    return parse_size(os.environ.get("SHOAL_CACHE_SIZE") or "10GB", "SHOAL_CACHE_SIZE")


def lock_patience() -> float:
    """How many seconds to wait for a database that another process holds."""
    text = os.environ.get("SHOAL_LOCK_WAIT") or "10"
    try:
        return TypeAdapter(NonNegativeFloat).validate_python(text)
    except ValidationError:
        raise InputError(f"SHOAL_LOCK_WAIT is {text!r}, but should be a number of seconds") from None
