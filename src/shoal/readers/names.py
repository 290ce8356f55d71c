"""What a column's name says about its role."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from shoal.errors import InputError

ID_WORDS = {"id", "ids", "uuid", "guid", "fid", "objectid", "identifier"}
ROW_NUMBER_NAMES = {"index", "idx", "row", "row number", "rownames", "unnamed 0"}
# Things that own a series. As names of measurements they are ordinary, so they count only with other signs.
OWNER_WORDS = {
    *("name", "key", "code", "series", "curve", "sequence", "item", "meter", "sensor", "device", "station"),
    *("site", "batch", "run", "trial", "unit", "machine", "customer", "household", "user", "subject"),
    *("patient", "account", "store", "product", "sku", "ticker", "symbol", "serial"),
}
_TAG_WORDS = {"tag", "tagname", "tagid", "variable", "signal", "parameter", "channel", "metric", "measurement", "point"}
_VAGUE_OWNERS = {"name", "key", "code", "item", "sensor", "unit"}
LABEL_WORDS = {"label", "labels", "class", "target", "cluster", "truth", "anomaly", "changepoint"}
DATE_WORDS = {"date", "datetime", "timestamp", "datum"}
_DATE_HINTS = {"dt", "dob", "birthday", "birthdate", "created", "updated", "joined", "since"}
_POSITION_WORDS = {"lat": 0, "latitude": 0, "lon": 1, "lng": 1, "long": 1, "longitude": 1}
_SLOT_WORDS = {"period", "slot", "interval", "halfhour"}
TIME_NAMES = {"time", "timestamp", "datetime", "date", "timestep", "time step"}
TIME_WORDS = {
    *TIME_NAMES,
    *("t", "ts", "ds", "step", "tick", "sample", "frame", "cycle", "epoch", "elapsed", "period", "slot"),
    *("ms", "sec", "second", "seconds", "minute", "minutes", "hour", "hours", "hr", "day", "days", "week"),
    *("month", "year", "wavelength", "interval"),
}
_QUALIFIERS = {"s", "min", "h", "us", "nm", "utc", "local", "in", "of", "no", "nr", "number", "index", "idx"}


def match_key(name: str) -> str:
    """The same for names that differ only in case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=1 << 17)
def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]


def is_id(name: str) -> bool:
    parts = words(name)
    joined = parts[-1].endswith("id") and parts[-1][:-2] in OWNER_WORDS
    return joined or bool({parts[0], parts[-1]} & ID_WORDS)


def is_row_number(name: str) -> bool:
    return " ".join(words(name)) in ROW_NUMBER_NAMES


def is_owner(name: str) -> bool:
    return all(word in OWNER_WORDS or word in ("no", "nr", "number") for word in words(name))


def is_tag(name: str) -> bool:
    """Whether it says what a reading measures."""
    return words(name)[0] in _TAG_WORDS and set(words(name)[1:]) <= {"name", "id", "path"}


def names_sequences(name: str) -> bool:
    """Whether it plainly says whose a reading is."""
    return _VAGUE_OWNERS.isdisjoint(words(name)) and (is_id(name) or not OWNER_WORDS.isdisjoint(words(name)))


def is_label(name: str) -> bool:
    return ["", *(word for word in words(name) if word not in ID_WORDS)][-1] in LABEL_WORDS


def position_pair(names: Iterable[str]) -> tuple[str, str] | None:
    """A latitude and a longitude whose names are otherwise alike, such as pickup_lat and pickup_lon."""
    found: dict[tuple[str, ...], dict[int, str]] = {}
    for name in names:
        for word in _POSITION_WORDS.keys() & words(name):
            pair = found.setdefault(tuple(other for other in words(name) if other != word), {})
            pair[_POSITION_WORDS[word]] = name
            if len(pair) == 2:
                return pair[0], pair[1]
    return None


def is_date(name: str) -> bool:
    return bool(DATE_WORDS.intersection(words(name)))


def may_be_date(name: str) -> bool:
    """Sales to date are an amount."""
    parts = words(name)
    hinted = is_date(name) or parts[-1] in ("at", "on") or bool(_DATE_HINTS.intersection(parts))
    return hinted and parts[-2:] != ["to", "date"]


def is_hour(name: str) -> bool:
    parts = words(name)
    return parts[0] in ("hour", "hours", "hr", "h", "he") and "half" not in parts


def is_slot(name: str) -> bool:
    """Whether it may number the parts of a day."""
    return bool(_SLOT_WORDS.intersection(words(name))) or words(name)[:2] == ["half", "hour"]


def is_time(name: str) -> bool:
    parts = words(name)
    return parts[-1] in TIME_NAMES or (parts[0] in TIME_WORDS and set(parts) <= TIME_WORDS | _QUALIFIERS)


def is_surely_time(name: str) -> bool:
    """A capital T is as often a temperature."""
    return name == "t" or " ".join(words(name)) in TIME_NAMES


def has_role(name: str) -> bool:
    return is_id(name) or is_label(name) or " ".join(words(name)) in TIME_WORDS | OWNER_WORDS


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + rest


def distinct_names(cells: Iterable[str]) -> list[str]:
    """Tidy a header: name blank cells by their place, and number repeated names."""
    names: dict[str, None] = {}
    for place, cell in enumerate(cells, start=1):
        name = " ".join(cell.split()) or f"column_{place}"
        names[f"{name} ({place})" if name in names else name] = None
    return list(names)


class Names:
    """Finds names as people type them."""

    def __init__(self, names: list[str], owner: str, what: str = "column") -> None:
        self.names, self.owner, self.what = names, owner, what
        self._exact = set(names)
        self._loose: dict[str, list[str]] = {}
        for name in names:
            self._loose.setdefault(match_key(name), []).append(name)

    def get(self, name: str) -> str | None:
        if name in self._exact:
            return name
        found = self._loose.get(match_key(name), [])
        if len(found) > 1:
            raise InputError(f"{name!r} could be {' or '.join(found)} in {self.owner}: type it exactly")
        return found[0] if found else None

    def find(self, name: str, wanted_by: str = "") -> str:
        if (found := self.get(name)) is not None:
            return found
        close = get_close_matches(name, self.names[:2000], n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(self.names, 12)}"
        raise InputError(f"{self.owner} has no {self.what} {name!r}{wanted_by}; {hint}")
