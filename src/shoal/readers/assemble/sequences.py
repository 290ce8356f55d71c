"""The second pass for sequences: each row is a sample, handed on in time order."""

from collections.abc import Iterator

import numpy as np

from shoal.engine.blocks import Rows, rows_per_block
from shoal.errors import InputError
from shoal.readers.assemble.features import Features
from shoal.readers.assemble.rejects import item_table
from shoal.readers.assemble.repeats import CLASHING_SHARE, Repeats
from shoal.readers.assemble.survey import Survey
from shoal.readers.assemble.tables import array_of, regroup, values_of
from shoal.readers.batches import Batch
from shoal.readers.parse.clock import as_timestamps
from shoal.readers.parse.dates import HOUR
from shoal.wording import counted

LONGEST_GAP = 5  # Rows with no reading at all. More of them in a row would be data made up.


def _long_gaps(empty: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Marks the runs of empty rows that are too long to fill, or that make up a whole sequence."""
    new_series = np.diff(series, prepend=-1) != 0
    starts = np.flatnonzero(new_series | np.diff(empty, prepend=empty[0]))
    lengths = np.diff(starts, append=len(empty))
    whole = new_series[starts] & np.append(new_series[starts[1:]], True)
    return empty & np.repeat((lengths > LONGEST_GAP) | whole, lengths)


def sequence_batches(survey: Survey, features: Features) -> Iterator[Batch]:
    plan, repeats = survey.plan, Repeats(survey)
    # A clock that ticks more slowly than the samples come: their order in the file is all there is.
    coarse = (
        bool(plan.time)
        and not plan.options.repeats
        and survey.spool.in_order
        and survey.spool.ties > CLASHING_SHARE * survey.readings
    )
    keys = ["series", "time"] if plan.time and not coarse else ["row"]
    if plan.unit == "hour" and not survey.spool.in_order and survey.series_count == 1:
        raise InputError(
            f"{plan.time[0]} runs backwards, as at midnight, and there is no date: "
            "add one, or keep the order of the rows with --ignore"
        )
    previous, gaps, kept = -1, 0, 0
    survey.reject_strays()
    for block in regroup(survey.spool.ordered(), keys, rows_per_block(len(features.names))):
        values = features.encode(features.select(values_of(block)))
        rows, series, group = array_of(block, "row"), array_of(block, "series"), survey.group_of(block)
        times = array_of(block, "time") if plan.time else None
        observed = None
        if plan.unit == "date":
            observed = as_timestamps(array_of(block, "local" if "local" in block.column_names else "time"))
        items = item_table(rows, survey.ids_of(series), observed)
        if not np.isfinite(values).all():
            faults = {
                "a value is infinite": np.isinf(values).any(axis=1),
                "in a long gap with no readings": _long_gaps(np.isnan(values).all(axis=1), series),
            }
            for reason, faulty in faults.items():
                survey.rejects.add(reason, items.filter(faulty), rows[faulty], group)
            usable = ~np.logical_or(*faults.values())
            values, series, items = values[usable], series[usable], items.filter(usable)
            times = None if times is None else times[usable]
            gaps += int(np.isnan(values).sum())
        if not len(items):
            continue
        repeats.count_readings(series)
        new_series = np.diff(series, prepend=previous) != 0
        if times is not None and not coarse and (tied := (np.diff(times, prepend=np.nan) == 0) & ~new_series).any():
            values = repeats.average(values, tied, series)[np.cumsum(~tied) - 1]  # Every row stays an item.
        if times is not None and plan.unit == "hour":
            times = times / HOUR
        previous, kept = series[-1], kept + len(items)
        yield Batch(Rows(values), items, group, np.flatnonzero(new_series), None if plan.unit == "date" else times)
    repeats.stop_if_mixed()
    survey.rejects.stop_if_most(kept, "rows")
    survey.notes += repeats.notes()
    if coarse:
        survey.notes.append("Many samples share a time with the one before, so they keep the order of the input.")
    if gaps:
        survey.notes.append(f"Passed over {counted(gaps, 'missing reading')}.")
