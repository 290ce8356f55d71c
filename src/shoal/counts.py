"""How many clusters a user asks for: a number, a range such as 4-8, or auto."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

MAX_CLUSTERS = 1000
AUTO_COUNTS = range(1, 201)


def _checked_range(text: str) -> str:
    found = re.fullmatch(r"\s*([0-9]{1,4})\s*[-\N{EN DASH}]\s*([0-9]{1,4})\s*", text)
    if not found or not 1 <= int(found[1]) < int(found[2]) <= MAX_CLUSTERS:
        raise ValueError("a rising range such as 4-8")
    return f"{int(found[1])}-{int(found[2])}"


ClusterCount = Annotated[
    Annotated[int, Field(ge=1, le=MAX_CLUSTERS)] | Literal["auto"] | Annotated[str, AfterValidator(_checked_range)],
    Field(union_mode="left_to_right"),
]


def as_range(asked: int | str) -> range:
    if asked == "auto":
        return AUTO_COUNTS
    least, _, most = str(asked).partition("-")
    return range(int(least), int(most or least) + 1)


def as_count(counts: range) -> int | str:
    return counts.start if len(counts) == 1 else f"{counts.start}-{counts[-1]}"
