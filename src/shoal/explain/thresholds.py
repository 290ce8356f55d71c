"""Thresholds that a person can read."""

import math


def roundest_between(least: float, most: float, is_whole: bool) -> float:
    """A number with few digits, from `least` up to but not `most`. `is_whole` says that the values are integers."""
    # From the middle half, to leave room for new values on both sides.
    margin = (most - least) / 4
    low, high = float(least + margin), float(most - margin)
    if is_whole:
        low, high = math.floor(low), math.floor(high)
    middle = low + (high - low) / 2
    first = math.floor(math.log10(max(abs(low), abs(high)) or 1)) + 1
    candidates = (round(middle, -place) for place in range(first, first - 17, -1))  # A double has 17 digits.
    return next((number for number in candidates if low <= number <= high and number < most), float(least))
