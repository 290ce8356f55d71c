"""A text file as blocks of whole lines."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import xxhash

from shoal.errors import InputError
from shoal.readers.formats import source
from shoal.readers.formats.source import Span, open_bytes

MAX_LINE_BYTES = 1 << 24
ENCODING_SAMPLE_BYTES = 1 << 23
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
BLANK = b' \t\r\n;|,"'


class Block(NamedTuple):
    data: bytes  # Whole lines, as UTF-8.
    first_line: int  # From 1.
    line_count: int
    offset: int = 0  # In the file, if that is plain UTF-8.
    is_last: bool = False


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


def _refuse_nul(path: Path, data: bytes, line: int) -> None:
    """A crash or a full disk leaves a file of its full length, with NUL where the text was not written."""
    if (place := data.find(b"\0")) < 0:
        return
    if data[place : place + 4].strip(b"\0") and line == 1:
        raise InputError(f"{path.name} is not text, unless in an encoding like utf-16-le: give --encoding")
    line += count_lines(data[: place + 1]) - 1
    raise InputError(f"{path.name} is damaged: it has NUL bytes from line {line:,} on. Copy or export it again")


def _whole_lines(path: Path, encoding: str, size: int) -> Iterator[Block]:
    with open_bytes(path) as raw, ExitStack() as stack:
        text = None if encoding == "utf-8" else stack.enter_context(io.TextIOWrapper(raw, encoding, newline=""))
        pieces = iter(lambda: text.read(size).encode() if text else raw.read(size), b"")
        head = next(pieces, b"")
        data, line = head.removeprefix(codecs.BOM_UTF8), 1
        offset = len(head) - len(data)
        for following in pieces:
            _refuse_nul(path, data, line)
            if end := _last_line_end(data):
                block = Block(whole := data[:end], line, count_lines(whole), offset)
                line, offset = line + block.line_count, offset + end
                yield block
            elif len(data) > MAX_LINE_BYTES:
                raise InputError(f"{path.name} has a line over the limit of {MAX_LINE_BYTES >> 20} MB")
            data = data[end:] + following
    _refuse_nul(path, data, line)
    yield Block(data, line, count_lines(data), offset)


def _is_blank(data: bytes | memoryview) -> bool:
    return not (bytes(data[:100]).strip(BLANK) or bytes(data).translate(None, BLANK))


def _is_tail_of(held: Block, block: Block, size: int) -> bool:
    """A short tail joins the block before, so that the lines of totals are all in the last block."""
    follows = block.first_line == held.first_line + held.line_count
    return follows and len(held.data) < 2 * size and _is_blank(memoryview(block.data)[max(size // 4 - 1, 0) :])


def line_blocks(path: Path, encoding: str, size: int) -> Iterator[Block]:
    """About `size` bytes at a time, passing over blocks of blank lines."""
    held = None
    for block in _whole_lines(path, encoding, size):
        if _is_blank(block.data):
            continue
        if held is None:
            held = block
        elif _is_tail_of(held, block, size):
            held = held._replace(data=held.data + block.data, line_count=held.line_count + block.line_count)
        else:
            yield held
            held = block
    if held:
        yield held._replace(is_last=True)


def line_spans(path: Path, size: int) -> list[Span]:
    """The `line_blocks` of a plain UTF-8 file, several to a span. One that grows at its end keeps its earlier spans."""
    spans: list[Span] = []
    blocks = line_blocks(path, "utf-8", size)
    while True:
        hasher, pieces = xxhash.xxh3_128(str(spans and spans[0].content).encode()), []  # The first holds the header.
        for block in islice(blocks, max(source.SPAN_BYTES // size, 1)):
            hasher.update(block.data)
            pieces.append([len(block.data), *block[1:]])
        if not pieces:
            return spans
        spans.append(Span(pieces, pieces[0][1], hasher.hexdigest()))


def blocks_in(path: Path, span: Span) -> Iterator[Block]:
    with path.open("rb") as file:
        for length, first_line, line_count, offset, is_last in span.pieces:
            yield Block(os.pread(file.fileno(), length, offset), first_line, line_count, offset, is_last)
