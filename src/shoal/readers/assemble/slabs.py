"""A parsed chunk as it is kept: each series' rows together, and nothing in it that depends on another chunk."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.readers.assemble.chunks import Parsed, category_field
from shoal.readers.assemble.frame import Phases
from shoal.readers.infer.plan import Plan

Hold = Callable[[Any, int], Any]


@record
class Slab:
    parsed: Parsed  # Without its fields.
    values: Any  # As `hold` keeps their `Rows`. A category is its place in `levels`.
    columns: dict[str, Any]  # The other fields, with an entry for each row.
    size: int  # In bytes
    levels: dict[str, pa.Array]
    lengths: np.ndarray  # Of each run: the rows of one series, or else of one group. They come as first met.
    keys: dict[str, pa.Array]  # The `id` and `group` of each.
    was_moved: bool  # Whether the runs were interleaved.
    is_timely: bool  # Whether the time never falls within a run,
    ties: int  # and how often it stays.
    phases: Phases | None


def _find_runs(keys: list[pa.DictionaryArray], count: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Their lengths, and the order of the rows that makes them, if the rows must move."""
    if not (keys and count):
        return np.array([count] if count else [], np.int64), None
    joint = np.asarray(keys[0].indices)
    if len(keys) > 1:
        joint = joint.astype(np.int64) << 32 | np.asarray(keys[1].indices)
    starts = np.flatnonzero(np.r_[True, joint[1:] != joint[:-1]])
    lengths, met = np.diff(starts, append=count), pa.array(joint[starts]).dictionary_encode()
    if len(met.dictionary) == len(starts):
        return lengths, None
    codes = np.asarray(met.indices).astype(np.min_scalar_type(len(met.dictionary)))
    codes = codes if len(codes) == count else np.repeat(codes, lengths)
    return np.bincount(codes), np.argsort(codes, kind="stable")  # NumPy counts such small numbers into place.


def make_slab(parsed: Parsed, plan: Plan, hold: Hold) -> Slab:
    fields, parsed.fields = parsed.fields, {}
    values, levels = fields.pop("values"), {}
    for name in plan.categories:
        category = fields.pop(category_field(place := plan.values.index(name)))
        values[:, place] += np.asarray(category.indices)
        levels[name] = category.dictionary
    keys = {name: fields.pop(name) for name in ("group", *["id"] * plan.has_series) if name in fields}
    lengths, order = _find_runs(list(keys.values()), len(values))
    firsts = starts = np.cumsum(lengths) - lengths
    if order is not None:
        values, firsts = values.take(order, axis=0), order[starts]
        fields = {name: column.take(order) for name, column in fields.items()}
        parsed.rows = (order if parsed.rows is None else parsed.rows[order]).astype(np.int32)
    is_timely, ties, phases = True, 0, None
    if plan.has_series and plan.is_timed and len(values):
        steps = np.diff(fields["time"])
        steps[starts[1:] - 1] = 1
        least = steps.min(initial=1)
        is_timely, ties = bool(least >= 0), 0 if least > 0 else int(np.count_nonzero(steps == 0))
        phases = Phases.of(fields["time"], plan.options.period) if plan.options.period else None
    size = values.nbytes + sum(column.nbytes for column in [*fields.values(), parsed.rows] if column is not None)
    keys = {name: own.take(firsts).dictionary_decode() for name, own in keys.items()}
    held = hold(Rows(values), size)
    return Slab(parsed, held, fields, size, levels, lengths, keys, order is not None, is_timely, ties, phases)
