"""Values as JSON and plain arrays, never pickle. Records are for the cache only: what lasts holds none."""

import hashlib
import json
import mmap
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from shoal.engine.records import RECORD_TYPES

ALIGNMENT = 64
LONG_TABLE = 10_000  # Rows


class Encoded(NamedTuple):
    tree: str  # JSON, which refers to the buffers by position.
    buffers: list[memoryview]

    def pieces(self) -> list[bytes | memoryview]:
        """The bytes of its file: the header's length, the header, and the buffers, each aligned."""
        header = f"[{self.tree},{json.dumps([len(buffer) for buffer in self.buffers])}]".encode()
        pieces: list[bytes | memoryview] = []
        for piece in (memoryview(len(header).to_bytes(8, "little") + header), *self.buffers):
            pieces += [piece, bytes(-len(piece) % ALIGNMENT)]
        return pieces

    def digest(self) -> str:
        """Equal to `file_digest` of its file."""
        hasher = xxhash.xxh3_128()
        for piece in self.pieces():
            hasher.update(piece)
        return hasher.hexdigest()

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.pieces())


def _place(buffer: Any, buffers: list[memoryview]) -> int:
    buffers.append(memoryview(buffer).cast("B"))
    return len(buffers) - 1


def _progression(column: pa.ChunkedArray) -> list[int] | None:
    """The first and the step, if the column only counts or repeats."""
    if column.type != pa.int64() or column.null_count:
        return None
    steps = np.diff(numbers := column.to_numpy())
    return [int(numbers[0]), int(steps[0])] if 0 <= steps.min() == steps.max() <= 1 else None


def _flatten_table(table: pa.Table, buffers: list[memoryview]) -> Any:
    """Of a long one, the columns that are empty or only count are left out. They are most of a run's assignments."""
    sink, rules = pa.BufferOutputStream(), []
    for place, column in enumerate(table.columns if len(table) >= LONG_TABLE else []):
        if (rule := [] if column.null_count == len(table) else _progression(column)) is not None:
            rules.append([place, rule])
    rest = table.select(sorted(set(range(table.num_columns)) - {place for place, _ in rules}))
    with pa.ipc.new_stream(sink, rest.schema) as writer:
        writer.write_table(rest)
    flat = {"table": _place(sink.getvalue(), buffers)}
    return (
        flat | {"schema": _place(table.schema.serialize(), buffers), "rows": len(table), "rules": rules}
        if rules
        else flat
    )


def _completed(table: pa.Table, schema: pa.Schema, rows: int, rules: list[Any]) -> pa.Table:
    columns = table.columns
    for place, rule in rules:
        columns.insert(place, rule[0] + rule[1] * np.arange(rows) if rule else pa.nulls(rows, schema.types[place]))
    return pa.table(columns, schema=schema)


def _flatten(node: Any, buffers: list[memoryview]) -> Any:
    """Not a closure: a recursive one is a reference cycle, and would hold each block until a collection."""
    if isinstance(node, np.ndarray):
        position = _place(np.ascontiguousarray(node).reshape(-1).view(np.uint8), buffers)
        return {"array": position, "dtype": node.dtype.str, "shape": node.shape}
    if isinstance(node, np.generic):
        return node.item()
    if node is None or isinstance(node, str | int | float):
        return node
    if isinstance(node, list):
        return [_flatten(item, buffers) for item in node]
    if isinstance(node, range):
        return {"range": [node.start, node.stop, node.step]}
    if isinstance(node, pa.Array):
        return {"column": _flatten(pa.table([node], [""]), buffers)}
    if type(node) is tuple:
        return {"tuple": [_flatten(item, buffers) for item in node]}
    if isinstance(node, dict) and all(isinstance(name, str) for name in node):
        return {"dict": {name: _flatten(item, buffers) for name, item in node.items()}}
    if isinstance(node, pa.Table):
        return _flatten_table(node.combine_chunks(), buffers)
    if is_dataclass(node) and RECORD_TYPES.get(type(node).__name__) is type(node):
        members = {field.name: _flatten(getattr(node, field.name), buffers) for field in fields(node)}
        return {"record": type(node).__name__, "fields": members}
    raise TypeError(f"a {type(node).__name__} cannot be stored: use a record, an array or a plain value")


def encode(value: Any) -> Encoded:
    buffers: list[memoryview] = []
    return Encoded(json.dumps(_flatten(value, buffers)), buffers)


def decode(node: Any, buffers: Sequence[Any]) -> Any:
    """Rebuild a value from its parsed JSON. The modules that define its records must be imported."""
    match node:
        case list():
            return [decode(item, buffers) for item in node]
        case {"array": position, "dtype": dtype, "shape": shape}:
            return np.frombuffer(buffers[position], dtype).reshape(shape)
        case {"range": limits}:
            return range(*limits)
        case {"column": table}:
            return decode(table, buffers).column(0).combine_chunks()
        case {"tuple": items}:
            return tuple(decode(items, buffers))
        case {"dict": members}:
            return {name: decode(item, buffers) for name, item in members.items()}
        case {"table": position, "schema": schema, "rows": rows, "rules": rules}:
            whole = pa.ipc.read_schema(pa.py_buffer(buffers[schema]))
            return _completed(decode({"table": position}, buffers), whole, rows, rules)
        case {"table": position}:
            return pa.ipc.open_stream(pa.py_buffer(buffers[position])).read_all()
        case {"record": name, "fields": members}:
            return RECORD_TYPES[name](**decode({"dict": members}, buffers))
    return node


def read_parts(path: Path) -> tuple[Any, list[memoryview]]:
    """The parsed JSON and the buffers of a file, for `decode`."""
    with path.open("rb") as file:
        # A mapping holds a file descriptor, of which a process has few: map only what is large.
        # Both forms are writable, as fresh arrays are, so that numba compiles each kernel once.
        if path.stat().st_size < 1 << 20:
            data = memoryview(bytearray(file.read()))
        else:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return _split(data)


def _split(data: memoryview) -> tuple[Any, list[memoryview]]:
    end = 8 + int.from_bytes(data[:8], "little")
    tree, sizes = json.loads(bytes(data[8:end]))
    buffers = []
    for size in sizes:
        start = end + -end % ALIGNMENT
        end = start + size
        buffers.append(data[start:end])
    return tree, buffers


def read_value(path: Path) -> Any:
    return decode(*read_parts(path))


def view_value(path: Path) -> Any:
    """Read-only, but it holds no file descriptor."""
    with pa.memory_map(str(path)) as file:
        return decode(*_split(memoryview(file.read_buffer()).cast("B")))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
