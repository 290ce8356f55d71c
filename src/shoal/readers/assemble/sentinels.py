"""Notices values like -200 or 9999, which often stand for a missing reading."""

import numpy as np

from shoal.readers.names import listed

KEPT_CELLS = 400_000
LEAST_SHARE, LEAST_COUNT = 0.002, 3
LEAST_DISTINCT = 5  # Among the other values. A column with fewer holds codes or flags.


class ThinnedRows:
    """Evenly spaced rows from all over the input."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._stride, self._cells = 1, 0

    def add(self, values: np.ndarray) -> None:
        self._parts.append(values[:: self._stride].copy())
        self._cells += self._parts[-1].size
        while self._cells > KEPT_CELLS:
            # Three, since an even stride would keep meeting the same times of day.
            self._parts, self._stride = [self.rows()[::3].copy()], 3 * self._stride
            self._cells = self._parts[0].size

    def rows(self) -> np.ndarray:
        return np.concatenate(self._parts)


def _looks_like_a_code(value: float) -> bool:
    """Negative, round, all nines, or the end of a register. A plant's resting level is none of these."""
    digits = set(f"{value:e}".partition("e")[0]) - set("0.")
    return bool(value < 0 or len(digits) == 1 or value in (255, 32767, 65535, 2**31 - 1, 2**32 - 1) or value > 1e30)


def _far_and_frequent(column: np.ndarray) -> list[float]:
    """The lowest and highest value, where they recur and lie farther from the rest than the rest spreads."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) <= LEAST_DISTINCT:
        return []
    low, high = np.quantile(values[1:-1], [0.05, 0.95], weights=counts[1:-1], method="inverted_cdf")
    enough = max(LEAST_SHARE * counts.sum(), LEAST_COUNT)
    return [
        values[end]
        for end, following in ((0, 1), (-1, -2))
        if counts[end] >= enough
        and abs(values[end] - values[following]) > high - low
        and _looks_like_a_code(values[end])
    ]


def sentinel_notes(columns: dict[str, np.ndarray]) -> list[str]:
    suspects = dict.fromkeys(value for column in columns.values() for value in _far_and_frequent(column))
    notes = []
    for value in list(suspects)[:3]:
        text = str(value).removesuffix(".0")
        holders = [name for name, column in columns.items() if np.count_nonzero(column == value) >= LEAST_COUNT]
        notes.append(
            f"{text} is frequent in {listed(holders)}, and far from the other values. "
            f"If it stands for a missing reading, give --missing {text}."
        )
    return notes
