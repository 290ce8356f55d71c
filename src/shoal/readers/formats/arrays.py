"""NumPy's .npy files and the UEA archive's .ts files. Curves with channels become a long table."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from shoal.errors import InputError
from shoal.readers.formats.source import (
    CHUNK_CELLS,
    Chunk,
    EmptyFile,
    Loader,
    Source,
    Wanted,
    blaming,
    chunk_rows,
    open_bytes,
    require_width,
)
from shoal.schemas.reading import ReadOptions


def _long_columns(channels: int) -> list[str]:
    return ["id", "t", *(["value"] if channels == 1 else [f"value_{index}" for index in range(channels)])]


def _long_chunk(prefix: str, numbers: np.ndarray, lengths: np.ndarray, values: np.ndarray) -> pa.Table:
    """Curves laid end to end in (samples, channels) `values`."""
    curve = np.repeat(np.arange(len(lengths)), lengths)
    ids = pa.array([f"{prefix}{number}" for number in numbers]).take(curve)
    steps = np.arange(len(curve)) - (np.cumsum(lengths) - lengths)[curve]
    return pa.table([ids, steps, *np.ascontiguousarray(values.T)], _long_columns(values.shape[1]))


def open_npy(path: Path, options: ReadOptions, prefix: str) -> Source:
    """`prefix` keeps apart the curves of several files."""
    with blaming(path.name, ValueError):
        stored = np.lib.format.open_memmap(path, mode="r")
    shape, fields = stored.shape, stored.dtype.names
    if not shape or stored.size == 0:
        raise EmptyFile(path.name)
    is_long = options.kind == "curves" and len(shape) > 2
    if (len(shape) > 1 if fields else stored.dtype.kind not in "biuf") or (is_long and len(shape) > 3):
        raise InputError(f"{path.name} holds {stored.dtype} of shape {shape}: real numbers in rows are needed")
    width = stored.size // shape[0]
    require_width(path.name, shape[2] if is_long else width)
    numbered = (f"column_{place + 1}" for place in range(width))
    columns = _long_columns(shape[2]) if is_long else list(fields or numbered)

    def load(start: int, stop: int, wanted: Wanted) -> Chunk:
        # A map of its own, so that the pages read so far do not stay in this process.
        rows = np.lib.format.open_memmap(path, mode="r")[start:stop]
        native = rows.dtype.newbyteorder("=") if fields else np.result_type(rows.dtype, np.float32)
        rows, numbers = np.array(rows, native), np.arange(start, start + len(rows))
        if is_long:
            table = _long_chunk(prefix, numbers, np.full(len(rows), shape[1]), rows.reshape(-1, shape[2]))
            return Chunk(table.select(wanted.columns), np.repeat(numbers, shape[1]))
        cells = [rows[name] for name in fields] if fields else list(rows.reshape(len(rows), -1).T.copy())
        return Chunk(pa.table(cells, columns).select(wanted.columns), range(start, start + len(rows)))

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        size = max(CHUNK_CELLS // width, 1) if is_long else chunk_rows(width)
        return (partial(load, start, start + size, wanted) for start in range(0, shape[0], size))

    notes = [f"Took the shape {shape} of {path.name} as (curves, length, channels)."] if is_long else []
    return Source(path.name, "index", columns, loaders, notes, has_header=is_long or bool(fields))


def _ts_curves(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    """Each curve's line, and its (length, channels) values without the label."""
    flags: set[str] = set()
    channels = None
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(map(str.strip, lines), start=1):
            if not line or line.startswith(("#", "%")):
                continue
            if line.startswith("@"):
                flags.add(" ".join(line.lower().split()[:2]))
                continue
            if "@timestamps true" in flags:
                raise InputError(f"{path.name} has a time with every value: save it as a long CSV file")
            if "@data" not in flags:
                raise InputError(f"{path.name} line {number} comes before the @data line of a .ts file")
            parts = line.replace("?", "nan").split(":")
            parts = parts[:-1] if flags & {"@classlabel true", "@targetlabel true"} else parts
            channels = channels or len(parts)
            if len(parts) != channels or not parts:
                raise InputError(f"{path.name} line {number} has {len(parts)} channels, not {channels or 1}")
            with blaming(f"{path.name} line {number}", ValueError):
                cells = zip_longest(*(map(float, part.split(",")) for part in parts), fillvalue=np.nan)
                values = np.array(list(cells))
            yield number, values


def open_ts(path: Path, prefix: str) -> Source:
    first = next(_ts_curves(path), None)
    if first is None:
        raise EmptyFile(path.name)

    def load(curves: dict[int, np.ndarray], done: int, wanted: Wanted) -> Chunk:
        lengths = np.array([len(values) for values in curves.values()])
        table = _long_chunk(prefix, done + np.arange(len(curves)), lengths, np.vstack(list(curves.values())))
        return Chunk(table.select(wanted.columns), np.repeat(list(curves), lengths))

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        curves: dict[int, np.ndarray] = {}
        done = cells = 0
        for line, values in _ts_curves(path):
            curves[line], cells = values, cells + values.size
            if cells >= CHUNK_CELLS:
                yield partial(load, curves, done, wanted)
                curves, done, cells = {}, done + len(curves), 0
        if curves:
            yield partial(load, curves, done, wanted)

    return Source(path.name, "line", _long_columns(first[1].shape[1]), loaders)
