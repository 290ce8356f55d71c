"""Numbers, times and lists as a reader would write them."""

import math
from collections.abc import Sequence
from datetime import datetime, time

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
NOTHING = "\N{EN DASH}"


def number(value: float | None, step: float | None = None) -> str:
    """With enough digits to show a difference of `step`; without one, with three."""
    if value is None or not math.isfinite(value):
        return NOTHING
    if not step or not math.isfinite(step):
        if value == round(value) and abs(value) < 1e15:
            return f"{int(value):,}"
        step = abs(value) / 100 or abs(value)
    place = math.floor(math.log10(step) + 1e-9)
    if -7 <= place <= 9 and abs(value) < 1e15:
        return f"{value:z,.{max(0, -place)}f}"
    if abs(value) < step / 2:
        return "0"
    return f"{value:.{min(15, max(1, math.floor(math.log10(abs(value))) - place + 1))}g}"


def percent(share: float) -> str:
    """Never rounds a few to none, or nearly all to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[object], most: int = 8) -> str:
    parts = [str(name) for name in names[:most]]
    if len(names) > most:
        parts.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def moment(at: datetime | None) -> str:
    if at is None:
        return NOTHING
    clock = "" if at.time() == time() else f" {at:%H:%M:%S}".removesuffix(":00")
    return f"{WEEKDAYS[at.weekday()]} {at.date()}{clock}"


def clock_time(hour: float | None, period: str) -> str:
    """`hour` counts from midnight, and in a week from Monday's."""
    if hour is None or math.isnan(hour):
        return NOTHING
    day, minutes = divmod(round(hour * 60), 24 * 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}"
    return f"{WEEKDAYS[day % 7]} {clock}" if period == "week" else clock


def duration(seconds: float) -> str:
    for size, name in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{number(seconds / size)} {name}"
    return f"{number(seconds)} s"


def distance(metres: float) -> str:
    return f"{number(metres / 1000)} km" if metres >= 1000 else f"{number(metres)} m"


def latitude(degrees: float, step: float = 1e-5) -> str:
    return f"{number(abs(degrees), step)}°{'S' if degrees < 0 else 'N'}"


def longitude(degrees: float, step: float = 1e-5) -> str:
    east = 180 - (180 - degrees) % 360
    return f"{number(abs(east), step)}°{'W' if east < 0 else 'E'}"
