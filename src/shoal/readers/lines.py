"""A text file as blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
import numpy as np

from shoal.errors import InputError
from shoal.readers.source import open_bytes

MAX_LINE_BYTES = 1 << 24
ENCODING_SAMPLE_BYTES = 1 << 23
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
BLANK = b' \t\r\n;|,"'


def find_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        head = stream.read(ENCODING_SAMPLE_BYTES)
    if len(head) == ENCODING_SAMPLE_BYTES:  # A sample must not end inside a character.
        head = head[: next((end for end in range(len(head), 0, -4) if head[end - 1] < 128), 0)]
    best = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=1.0).best()
    if best is None:
        raise InputError(f"{path.name} is not text in a known encoding: give --encoding, if it is text")
    return "utf_8" if best.encoding == "ascii" else best.encoding


def _count(data: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte))) if byte in data else 0


def count_lines(block: bytes) -> int:
    return (_count(block, b"\n") or _count(block, b"\r")) + (not block.endswith((b"\n", b"\r")))


def _last_line_end(data: bytes) -> int:
    """Just past the last line end outside quotes, or 0. A lone quote, as in 5" pipe, opens nothing."""
    newline = b"\n" if b"\n" in data else b"\r"
    end = last = data.rfind(newline, 0, len(data) - (newline == b"\r")) + 1
    quotes = _count(data, b'"') - data.count(b'"', end)
    for _ in range(100):
        if quotes % 2 == 0:
            return end or last
        earlier = data.rfind(newline, 0, max(end - 1, 0)) + 1
        quotes, end = quotes - data.count(b'"', earlier, end), earlier
    return last


def _as_utf8(path: Path, encoding: str, size: int) -> Iterator[bytes]:
    with open_bytes(path) as raw:
        if encoding == "utf-8":
            yield from iter(lambda: raw.read(size), b"")
        else:
            with io.TextIOWrapper(raw, encoding, newline="") as text:
                yield from iter(lambda: text.read(size).encode(), b"")


def line_blocks(path: Path, encoding: str, size: int) -> Iterator[tuple[bytes, bool]]:
    """Whole lines as UTF-8, about `size` bytes at a time, and whether they are the last."""
    pieces = _as_utf8(path, encoding, size)
    data = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    for following in pieces:
        # A short or blank tail stays with its block, so that a totals line is always in the last one.
        end = _last_line_end(data) if len(following) >= size and following[:4096].strip(BLANK) else 0
        if end:
            yield data[:end], False
        elif len(data) > MAX_LINE_BYTES and count_lines(data) < 2:
            raise InputError(f"{path.name} has a line over the limit of {MAX_LINE_BYTES >> 20} MB")
        data = data[end:] + following
    yield data, True
