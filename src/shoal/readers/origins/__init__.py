"""Where an input comes from. What is not a local file is brought into the scratch folder, or read in memory."""

import shutil
import sys
import tempfile
from pathlib import Path

from shoal.addresses import STANDARD_INPUT, scheme_of
from shoal.errors import InputError, require_extra
from shoal.readers.formats.inputs import Files, Input
from shoal.schemas.reading import ReadOptions

_SUFFIXES = {b"PAR1": ".parquet", b"\x1f\x8b": ".gz"}  # By the first bytes. Anything else is text.


def check_input(options: ReadOptions, *, due_later: bool = False) -> None:
    """Refuse what is plainly wrong, without contacting anyone."""
    scheme = scheme_of(options.input)
    if scheme == "postgresql":
        require_extra("postgresql", "adbc_driver_postgresql", "reading PostgreSQL")
    elif scheme not in (None, "s3"):
        raise InputError(f"{options.input} is neither an s3:// nor a postgresql:// address: download it first")
    elif options.input == STANDARD_INPUT:
        if due_later or sys.stdin is None or sys.stdin.isatty():
            raise InputError("the input is -, but nothing is piped to standard input")
    elif scheme is None and not due_later:
        Files(options)


def _save_standard_input(folder: Path) -> Path:
    head = sys.stdin.buffer.read(4)
    path = folder / f"stdin{_SUFFIXES.get(head) or _SUFFIXES.get(head[:2], '')}"
    with path.open("wb") as file:
        file.write(head)
        shutil.copyfileobj(sys.stdin.buffer, file)
    return path


def find_input(options: ReadOptions, scratch: Path) -> Input:
    scheme = scheme_of(options.input)
    if scheme is None and options.input != STANDARD_INPUT:
        return Files(options)
    check_input(options)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if scheme == "postgresql":
        from shoal.readers.origins.postgresql import QueryRows

        return QueryRows(options, folder)
    if scheme == "s3":
        from shoal.readers.origins.s3 import Objects

        return Objects(options, folder)
    return Files(options, _save_standard_input(folder))
