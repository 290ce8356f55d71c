"""Where Shoal keeps its cache and working state, and the settings that come from the environment."""

import errno
import os
import tempfile
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import ByteSize, Field, NonNegativeFloat, TypeAdapter, ValidationError

from shoal.errors import InputError


def home_path() -> Path:
    """`$SHOAL_HOME`, or the user's data folder, or for a user who can write none, a temporary one."""
    if named := os.environ.get("SHOAL_HOME"):
        return Path(named).expanduser().absolute()
    usual = Path(platformdirs.user_data_dir("shoal"))
    nearest = next(folder for folder in (usual, *usual.parents) if os.path.exists(folder))  # noqa: PTH110
    if usual.is_absolute() and os.access(nearest, os.W_OK):
        return usual
    temporary = Path(tempfile.gettempdir()) / f"shoal-{os.getuid()}"
    temporary.mkdir(mode=0o700, exist_ok=True)
    if temporary.lstat().st_uid != os.getuid():
        raise InputError(f"there is no home folder, and {temporary} belongs to another user: set SHOAL_HOME")
    return temporary


def home_folder(*parts: str) -> Path:
    """A folder under `$SHOAL_HOME`. It is private: it holds users' data, and records that Prefect trusts."""
    top = home_path()
    folder = top.joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (top / parts[0]).chmod(0o700)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
            raise
        raise InputError(f"cannot write in {top} ({error.strerror}): set SHOAL_HOME to a folder of yours") from None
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


def history_days() -> float:
    """How long the Prefect server of `shoal serve` keeps a finished run."""
    text = os.environ.get("SHOAL_HISTORY_DAYS") or "30"
    try:
        return TypeAdapter[float](Annotated[float, Field(ge=1, le=36_500)]).validate_python(text)
    except ValidationError:
        raise InputError(f"SHOAL_HISTORY_DAYS is {text!r}, but should be a number of days from 1") from None
