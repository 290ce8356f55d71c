"""What every file format is reduced to: named columns, read chunk by chunk."""

import errno
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from shoal.engine.records import record
from shoal.errors import InputError
from shoal.readers.formats.files import COMPRESSIONS

MAX_COLUMNS = 100_000
# About a block. Not powers of two, whose strides would thrash the cache when columns become rows.
CHUNK_CELLS, CHUNK_ROWS = 2_000_000, 125_000
SPAN_BYTES = 1 << 26
LIST_ROWS = 10_000  # In a chunk with lists, each of which may hold thousands of numbers. It fills the sample.

Lines = range | np.ndarray


class Chunk(NamedTuple):
    table: pa.Table
    lines: Lines  # Each row's line or row number, as a person would count it.
    may_be_mean: bool = False  # The file's last row is here, and has a label like Average.


@record
class Span:
    """Part of a large file, which can be read alone."""

    pieces: list[Any]  # Where it lies, in its format's terms.
    first_line: int
    content: str | None = None  # A digest of all that decides its rows, if that is less than the file.


class Wanted(NamedTuple):
    columns: list[str]
    numbers: frozenset[str] = frozenset()  # Columns that a text file may hand over already parsed.
    decimal: str = "point"
    dates: frozenset[str] = frozenset()  # Likewise, those written in ISO form.
    span: Span | None = None


# Calling it does the heavy work, so that chunks are parsed side by side.
Loader = Callable[[], Chunk]


@dataclass
class Source:
    name: str
    unit: str  # What `Chunk.lines` count.
    columns: list[str]
    loaders: Callable[[Wanted], Iterator[Loader]]
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    semicolons: bool = False  # Such files come from places where 1.234 may be a number of thousands.
    spans: Callable[[], list[Span]] = list  # None, if it must be read from its start.

    def __post_init__(self) -> None:
        require_width(self.name, len(self.columns))


class EmptyFile(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has 0 rows of data")


def require_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns and the limit is {MAX_COLUMNS:,}: save it with one reading a row"
        )


def chunk_rows(width: int, has_lists: bool = False) -> int:
    rows = min(max(CHUNK_CELLS // max(width, 1), 250), CHUNK_ROWS)
    return min(rows, LIST_ROWS) if has_lists else rows


def first_line(error: Exception) -> str:
    return "".join(filter(str.isprintable, str(error).strip().partition("\n")[0]))[:200]


@contextmanager
def blaming(name: str, *damage: type[Exception]) -> Iterator[None]:
    """Report a damaged or forbidden file as bad input. Faults of the machine pass, and may be retried."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError:
        raise InputError(f"{name} is not text in one encoding: give --encoding, such as cp1252") from None
    except (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, *damage) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (None, errno.EACCES):
            raise
        raise InputError(f"cannot read {name}: {first_line(error)}") from error


def open_bytes(path: Path) -> IO[bytes]:
    """The file's content, decompressed."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    if compression == "xz":
        return cast(IO[bytes], lzma.open(path))
    if compression == "zip":
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(members) != 1:
                raise InputError(f"{path.name} holds {len(members)} files: unpack it and name the data")
            return archive.open(members[0])
    return pa.input_stream(path, compression=compression) if compression else path.open("rb")
