"""Numbers as people and spreadsheets write them."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARKS = {"point": ".", "comma": ","}
COMMON_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?"]
_MISSING = r"^(|n/?a|n\.a\.|<na>|na[nt]|null|none|missing|[-\x{2013}\x{2014}]+|[?.]|\\n|#[a-z/0]+[!?]?)$"
_INFINITY = r"^[+-]?(inf|infinity)$"
_PLAIN = r"^-?\d+(\.\d+)?$"
_WITH_POINT = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?)$"
_WITH_COMMA = r"^[+-]?((\d+,?\d*|,\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)$"
_TIDYING = [
    (r"[\x{2212}\x{2013}]", "-"),
    (r"\x{221E}", "inf"),
    (r"\s*[\p{Sc}%]\s*", ""),
    (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),
    (r"[ '\x{2019}](\d{3})\b", r"\1"),
]


class AmbiguousCell(Exception):
    """A cell with two readings. The caller knows its place."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern, ignore_case=True)
    return np.asarray(found.fill_null(False))


def is_missing(text: pa.Array) -> np.ndarray:
    return matches(text.fill_null(""), _MISSING)


def _tidy(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC"))
    for pattern, replacement in _TIDYING:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def is_number(text: pa.Array) -> np.ndarray:
    found = matches(text, _PLAIN)
    if not found.all():
        found[~found] = matches(_tidy(text.filter(~found)), f"{_WITH_POINT}|{_WITH_COMMA}|{_INFINITY}")
    return found


def _evident_mark(with_point: np.ndarray, with_comma: np.ndarray) -> str | None:
    points, commas = np.count_nonzero(with_point & ~with_comma), np.count_nonzero(with_comma & ~with_point)
    return None if points == commas else "point" if points > commas else "comma"


def evident_mark(text: pa.Array) -> str | None:
    """The decimal mark that these cells prove, as 1,5 does and 1,234 does not."""
    text = _tidy(text)
    return _evident_mark(matches(text, _WITH_POINT), matches(text, _WITH_COMMA))


def _floats(text: pa.Array) -> np.ndarray:
    return np.asarray(text.cast(pa.float64()))


def parse_numbers(
    text: pa.Array, *, given: str | None = None, usual: str | None = None, doubt_points: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, NaN where there is none, and the indices of cells that are neither numbers nor missing.

    Most cells show their own decimal mark. For 1,234 and 1.234 it is the `given` one, else the one that the
    other cells prove, else the `usual` one. Failing all, 1.234 is a fraction unless `doubt_points`.
    """
    if (given or usual or (None if doubt_points else "point")) == "point":
        with suppress(pa.ArrowInvalid):
            return _floats(text), np.empty(0, np.int64)
    tidied = _tidy(text)
    with_point, with_comma = matches(tidied, f"{_WITH_POINT}|{_INFINITY}"), matches(tidied, _WITH_COMMA)
    mark = given or _evident_mark(with_point, with_comma) or usual
    if mark is None:
        doubtful = with_point & with_comma & matches(tidied, "[.,]" if doubt_points else ",")
        if doubtful.any():
            index = int(doubtful.argmax())
            raise AmbiguousCell(
                index,
                f"{text[index].as_py().strip()!r} could be a fraction or a number of thousands: "
                "give --decimal point or --decimal comma",
            )
    with_comma &= ~with_point | (mark == "comma")
    with_point &= ~with_comma
    values = np.full(len(text), np.nan)
    values[with_point] = _floats(pc.replace_substring(tidied.filter(with_point), ",", ""))
    ungrouped = pc.replace_substring(tidied.filter(with_comma), ".", "")
    values[with_comma] = _floats(pc.replace_substring(ungrouped, ",", "."))
    rest = np.flatnonzero(~with_point & ~with_comma)
    return values, rest[~is_missing(pc.utf8_trim_whitespace(text.take(rest)))]
