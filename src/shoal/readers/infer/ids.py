"""Finds the column that names each series or row, and with it which of the times is the series' own."""

import numpy as np

from shoal.readers import names
from shoal.readers.infer.sample import Sample
from shoal.readers.infer.time_columns import NEARLY_ALL, time_candidates
from shoal.readers.parse.cells import Cell


def _is_grid(sample: Sample, key: str, time: list[str]) -> bool:
    """Whether the series share their times."""
    counts = sample.distinct(key), sample.distinct(*time)
    return counts[0] * counts[1] <= 4 * sample.rows and 2 * max(counts) <= sample.rows


def find_series_id(sample: Sample, free: list[str], time: list[str], by: str | None, needed: bool) -> str | None:
    """The column that tells the series apart. With `needed`, any text column that repeats will do."""

    def unique_share(name: str | None) -> float:
        return round(sample.distinct(by, name, *time) / sample.rows, 2) if time else 0.0

    alone = unique_share(None)
    times_repeat = bool(time) and alone < NEARLY_ALL
    ranks = {}
    for name in free[:200]:
        text = sample.is_name(name)
        named, owner = names.is_id(name) or (text and name.lower().endswith("id")), names.is_owner(name)
        excluded = name in time or names.is_label(name) or sample.kinds[name] == Cell.OTHER
        if excluded or not (named or owner or text or sample.is_integer(name)):
            continue
        count, blanks = sample.distinct(name), sample.blanks(name)
        repeats = count < sample.rows or sample.rows == 1
        separates = times_repeat and unique_share(name) >= 1.5 * alone
        if not repeats:
            fits = (named or text or owner) and separates and not sample.is_whole
        elif named and sample.kinds[name] == Cell.NUMBER and (sample.numbers(name) < 0).any():
            fits = sample.is_integer(name)  # Id is also the name of a motor's current.
        elif named or (text and owner):
            fits = blanks < sample.rows
        elif text:
            fits = separates or (needed and count > 1 and sample.is_contiguous(name))
        elif owner and sample.is_integer(name):
            fits = separates or sample.is_contiguous(name)
        else:
            fits = separates and _is_grid(sample, name, time)
        if fits:
            # A bare number comes last. Then the best at telling rows apart, unless by numbering them.
            plausible, numbering = text or named or owner, not repeats and sample.is_running(name)
            telling = (unique_share(name), repeats, not numbering, -blanks)
            ranks[name] = (plausible, *telling, named or owner, count)
    if sample.is_whole and any(sample.distinct(name) > 1 for name in ranks):  # A constant tells nothing apart.
        ranks = {name: rank for name, rank in ranks.items() if sample.distinct(name) > 1}
    return max(ranks, key=ranks.__getitem__, default=None)


def _is_ordered(sample: Sample, name: str) -> bool:
    steps = np.diff(sample.numbers(name))
    return bool(max(np.sum(steps >= 0), np.sum(steps <= 0)) >= 0.8 * len(steps))


def find_time_and_id(
    sample: Sample, free: list[str], time: list[str], key: str | None, by: str | None, needed: bool
) -> tuple[list[str], str | None]:
    """Fill in whichever of `time` and `key` is not given. Together they should tell the rows apart."""

    def key_for(time: list[str]) -> str | None:
        return key or find_series_id(sample, free, time, by, needed)

    if time:
        return time, key_for(time)
    sure, maybe = time_candidates(sample, free)
    for candidate in sure + maybe:
        found = key_for(candidate)
        if sample.distinct(by, found, *candidate) >= NEARLY_ALL * sample.rows and (
            candidate in sure
            or _is_ordered(sample, candidate[0])
            or (found is not None and _is_grid(sample, found, candidate))
        ):
            return candidate, found
    if sure:
        return sure[0], key_for(sure[0])
    found = key_for([])
    counters = ([name] for name in free[:200] if found and name != found and sample.is_running(name, found))
    return next(counters, []), found


def find_item_id(sample: Sample, free: list[str], may_repeat: bool) -> str | None:
    """The column that names each row."""
    ranks = {}
    for name in free:
        text = sample.is_name(name)
        named = names.is_id(name) or (names.is_owner(name) and (text or sample.is_integer(name)))
        counter = names.is_row_number(name) and sample.is_integer(name)
        if (text or named or counter) and not names.is_label(name) and sample.kinds[name] < Cell.OTHER:
            unique = sample.distinct(name) >= NEARLY_ALL * sample.rows
            if unique and not (text or counter or names.is_id(name) or may_repeat):
                unique = sample.is_running(name)  # An integer "sensor" may well be a measurement.
            if unique or (named and may_repeat) or names.words(name) == ["id"]:
                ranks[name] = (sample.distinct(name) > 1, named, unique, names.words(name) == ["id"], text)
    return max(ranks, key=ranks.__getitem__, default=None)
