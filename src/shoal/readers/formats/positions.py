"""A column that holds whole positions, read as a latitude and a longitude."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.readers.formats.source import Chunk, Loader, Source, Wanted
from shoal.readers.names import Names
from shoal.readers.parse.cells import is_text, plain
from shoal.schemas.positions import POSITION_FORMS, position_columns


def _split(text: pa.Array) -> list[pa.Array]:
    """Latitudes and longitudes, which are missing for a cell in no known form."""
    found = [pc.extract_regex(text, form) for form in POSITION_FORMS]
    halves = (pc.coalesce(*(pc.struct_field(one, axis) for one in found)) for axis in ("lat", "lon"))
    return [pc.replace_substring(half, ",", ".") for half in halves]


def with_split_position(source: Source, name: str) -> Source:
    own, halves = Names(source.columns, source.name).find(name, " for --lat"), position_columns(name)

    def load(loader: Loader, wanted: Wanted, is_first: bool) -> Chunk:
        chunk = loader()
        columns = dict(zip(chunk.table.column_names, chunk.table.columns, strict=True))
        cells = plain(columns[own])
        text = cells if is_text(cells) else pa.nulls(len(cells), pa.string())
        split = _split(text)
        # A file's first rows must show a position. Later ones without any are rejected one by one.
        if is_first and len(cells) == split[0].null_count > 0:
            raise InputError(f'--lat and --lon both name {own}, which holds no positions like "51.5, -0.12"')
        columns |= dict(zip(halves, split, strict=True))
        return chunk._replace(table=pa.table({column: columns[column] for column in wanted.columns}))

    def loaders(wanted: Wanted) -> Iterator[Loader]:
        stored = [own, *(column for column in wanted.columns if column not in halves)]
        for index, loader in enumerate(
            source.loaders(wanted._replace(columns=stored, numbers=wanted.numbers - set(halves)))
        ):
            yield partial(load, loader, wanted, index == 0 and (wanted.span is None or wanted.span.first_line == 1))

    columns = [part for column in source.columns for part in (halves if column == own else [column])]
    return replace(source, columns=columns, loaders=loaders)
