"""Slow, obvious readings of a list of (id, time, value) records."""

from collections import defaultdict
from itertools import pairwise
from statistics import fmean


def series(records):
    """Each id's (time, mean value) pairs in time order, with ids in order of first appearance."""
    found = defaultdict(lambda: defaultdict(list))
    for key, time, value in records:
        found[key][time].append(value)
    return {key: [(time, fmean(at[time])) for time in sorted(at)] for key, at in found.items()}


def days(records):
    """The readings of each id and calendar day, as (hour, value) pairs."""
    found = defaultdict(list)
    for key, readings in series(records).items():
        for time, value in readings:
            found[key, time.replace(hour=0, minute=0)].append((time.hour + time.minute / 60, value))
    return dict(found)


def windows(records, length, step):
    """Each whole window's id and values, and the ids whose last readings no window reaches."""
    whole, unfinished = [], []
    for key, readings in series(records).items():
        values, reached = [value for _, value in readings], 0
        for start in range(0, len(values) - length + 1, step):
            whole.append((key, values[start : start + length]))
            reached = start + max(length, step)
        if reached < len(values):
            unfinished.append(key)
    return whole, unfinished


def longest_gap(values):
    """The longest run of None between the first reading and the last, and the length of that stretch."""
    present = [index for index, value in enumerate(values) if value is not None]
    longest = max(later - earlier - 1 for earlier, later in pairwise(present))
    return longest, present[-1] - present[0] + 1
