"""The second pass for points: each row is an item."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Rows, rows_per_block
from shoal.readers.assemble.features import Features
from shoal.readers.assemble.rejects import item_table
from shoal.readers.assemble.survey import Survey
from shoal.readers.assemble.tables import array_of, regroup, values_of
from shoal.readers.batches import Batch
from shoal.readers.parse.cells import plain
from shoal.readers.parse.lists import ABSENT
from shoal.wording import counted

Fault = tuple[str, np.ndarray, np.ndarray | None]  # The reason, the rows it applies to, and each row's detail.


def _embedding_faults(name: str, values: np.ndarray, lengths: np.ndarray) -> Iterator[Fault]:
    yield f"{name} is missing", lengths == ABSENT, None
    yield f"{name} is empty", lengths == 0, None
    yield f"the length of {name} is not {values.shape[1]:,}", lengths != values.shape[1], lengths
    yield f"{name} holds a missing or infinite number", ~np.isfinite(values).all(axis=1), None


def _faults(
    survey: Survey, names: list[str], block: pa.Table, values: np.ndarray, weights: np.ndarray | None
) -> Iterator[Fault]:
    if survey.plan.embedding:
        yield from _embedding_faults(survey.plan.embedding, values, array_of(block, "length"))
    elif not (finite := np.isfinite(values)).all():
        blank = np.isnan(values)
        if len(names) > 1:
            yield "every value is missing", blank.all(axis=1), None
        # A row is labelled from its other columns if it has half of them, and its position.
        too_blank = 2 * blank.sum(axis=1) > len(names)
        for place in np.flatnonzero(~finite.all(axis=0)):
            unreadable = " or not a number" * (names[place] in survey.unreadable)
            is_position = survey.plan.options.lat is not None and place < 2
            yield f"{names[place]} is missing{unreadable}", blank[:, place] & (too_blank | is_position), None
            yield f"{names[place]} is infinite", np.isinf(values[:, place]), None
    if weights is not None:
        yield f"the weight {survey.plan.weight} is missing", np.isnan(weights), None
        yield (f"the weight {survey.plan.weight} is negative or infinite", (weights < 0) | np.isinf(weights), weights)
    if survey.plan.options.lat:
        latitude, longitude = values[:, 0], values[:, 1]
        yield f"the latitude {names[0]} is outside -90 to 90", np.abs(latitude) > 90, latitude
        yield f"the longitude {names[1]} is outside -180 to 180", np.abs(longitude) > 180, longitude
        if not survey.near_null_island:
            yield ("the position is exactly (0, 0), far from all others", (latitude == 0) & (longitude == 0), None)


def _slabs_are_blocks(survey: Survey, features: Features) -> bool:
    plan, spool = survey.plan, survey.spool
    as_parsed = survey.is_finite and spool.has_one_type and features.sources == plan.values
    are_large = 8 * survey.rows >= (len(spool) - 1) * rows_per_block(plan.width)
    return as_parsed and are_large and not (plan.by or plan.weight or plan.options.lat)


def point_batches(survey: Survey, features: Features) -> Iterator[Batch]:
    plan = survey.plan
    if _slabs_are_blocks(survey, features):  # Then no value need pass through this process.
        for slab, data, first in survey.spool.as_they_are():
            items = item_table(np.arange(first, first + len(data.values)), slab.columns.get("id"))
            yield Batch(data, items, held=slab.values)
        return
    survey.reject_strays()
    kept = incomplete = 0
    for block in regroup(survey.spool.ordered(), ["row"], rows_per_block(len(features.names))):
        values, rows, group = (features.select(values_of(block)), array_of(block, "row"), survey.group_of(block))
        weights = array_of(block, "weight") if plan.weight else None
        items = item_table(rows, plain(block["id"]) if plan.id else None)
        usable = np.ones(len(rows), bool)
        for reason, faulty, details in _faults(survey, features.sources, block, values, weights):
            if len(at := np.flatnonzero(faulty & usable)):
                survey.rejects.add(reason, items.take(at), rows[at], group, details=_taken(details, at))
                usable[at] = False
        if not usable.all():
            values, weights, items = values[usable], _taken(weights, usable), items.filter(usable)
        kept += len(items)
        if survey.missing.any():
            incomplete += int(np.isnan(values).any(axis=1).sum())
        if len(items):
            yield Batch(Rows(features.encode(values), weights), items, group)
    if incomplete:
        survey.notes.append(f"Labelled {counted(incomplete, 'row')} with blank cells from their other columns.")
    survey.rejects.stop_if_most(kept, "rows", "; are --lat and --lon swapped?" if plan.options.lat else "")


def _taken(entries: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if entries is None else entries[rows]
