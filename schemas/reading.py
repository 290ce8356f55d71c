"""The options that say how an input is read. The command line and job files are built from these fields."""

import codecs
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

KindName = Literal["curves", "points", "segment"]
TIMED = ("curves", "segment")
NEEDS = [("lat", "lon"), ("lon", "lat"), ("step", "window"), ("source_timezone", "timezone")]
EXCLUSIVE = [("period", "window"), ("table", "query"), ("tag", "layout")]


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    # A job file may well say `missing = -200` or `values = [2023, 2024]`.
    entries = [value] if isinstance(value, int | float) else value
    if not isinstance(entries, list):
        return value
    return [str(entry) if isinstance(entry, int | float) else entry for entry in entries]


Names = Annotated[list[str], BeforeValidator(_split_commas)]


def option(default: Any, help: str, metavar: str, *kinds: str, **rules: Any) -> Any:
    """A field that is an option of the commands in `kinds`, or of all three."""
    return Field(default, description=help, json_schema_extra={"metavar": metavar, "kinds": list(kinds)}, **rules)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: KindName
    input: str
    id: str | None = option(None, "The column that names each item, or several: A,B.", "COL")
    time: str | None = option(None, "The column that orders the readings.", "COL", *TIMED)
    tag: str | None = option(
        None, "The column that names each reading's channel, as in a historian's export.", "COL", *TIMED
    )
    values: Names = option([], "The columns to cluster on. Default: the numeric ones.", "A,B")
    categories: bool = option(False, "Cluster on the text and true/false columns too.", "", "points")
    ignore: Names = option([], "Columns to leave out.", "A,B")
    by: str | None = option(None, "Fit one model for each value of this column.", "COL")
    layout: Literal["long", "rows", "columns"] | None = option(
        None, "One reading a row, one curve a row, or one curve a column.", "long|rows|columns", "curves"
    )
    period: Literal["day", "week"] | None = option(
        None, "Cut each series into one curve per local day or week.", "day|week", "curves"
    )
    window: int | None = option(None, "Cut each series into curves of N readings.", "N", "curves", ge=2)
    step: int | None = option(
        None, "Start a window every N readings. Default: the window's length.", "N", "curves", ge=1
    )
    timezone: str | None = option(
        None, "The local time zone, such as Europe/Paris, for times with a UTC offset.", "ZONE", *TIMED
    )
    source_timezone: str | None = option(
        None, "The zone that times without an offset are written in, such as UTC.", "ZONE", *TIMED
    )
    max_gap: float | None = option(
        None, "Reject a curve with a gap over this share of it. Default: 0.2.", "SHARE", "curves", gt=0, le=1
    )
    repeats: Literal["average"] | None = option(
        None, "Average a series' readings at the same time, even if many of them differ.", "average", *TIMED
    )
    weight: str | None = option(None, "The column that says how much each row counts.", "COL", "points")
    lat: str | None = option(None, "The latitude column; distances are then in metres.", "COL", "points")
    lon: str | None = option(
        None, "The longitude column. Name one column twice if its cells hold both.", "COL", "points"
    )
    missing: Names = option([], "Values that stand for a missing reading, such as -200.", "A,B")
    table: str | None = option(None, "The table or view to read from a database.", "NAME")
    query: str | None = option(None, "A SELECT to read from a database.", "SQL")
    sheet: str | None = option(None, "The sheet to read from a workbook.", "NAME")
    header: int | None = option(
        None, "The line that holds the column names, or 0 for none. Default: found.", "LINE", ge=0
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = option(None, "How to read a date like 03/04/05.", "dmy|mdy|ymd")
    decimal: Literal["point", "comma"] | None = option(
        None, "The decimal mark, to read a number like 1,234.", "point|comma"
    )
    encoding: str | None = option(None, "A text file's encoding, such as cp1252. Default: found.", "NAME")

    @property
    def position(self) -> str | None:
        """The column that holds both the latitude and the longitude."""
        return self.lat if self.lat and self.lon and self.lat.casefold() == self.lon.casefold() else None

    @model_validator(mode="after")
    def _check_reading(self) -> Self:
        given = {name for name, field in ReadOptions.model_fields.items() if getattr(self, name) != field.default}
        for name in sorted(given):
            extra: Any = ReadOptions.model_fields[name].json_schema_extra
            if extra and extra["kinds"] and self.kind not in extra["kinds"]:
                raise ValueError(f"{flag(name)} is not an option of {self.kind}")
        for name, needed in NEEDS:
            if name in given and needed not in given:
                raise ValueError(f"{flag(name)} needs {flag(needed)}")
        for name, other in EXCLUSIVE:
            if {name, other} <= given:
                raise ValueError(f"give {flag(name)} or {flag(other)}, not both")
        if both := sorted(set(self.values) & set(self.ignore)):
            raise ValueError(f"{both[0]} is in both --values and --ignore")
        if self.tag and self.id and self.by:
            raise ValueError("--tag can go with --id or with --by, but not with both")
        if self.layout == "columns" and self.id:
            raise ValueError("--layout columns takes its ids from the column names, so drop --id")
        for zone in (self.timezone, self.source_timezone):
            _check_known(ZoneInfo, zone, "{} is not the name of a time zone, like Europe/Paris or UTC")
        _check_known(codecs.lookup, self.encoding, "--encoding {} is not an encoding like utf-8 or cp1252")
        return self


def _check_known(look_up: Any, name: str | None, message: str) -> None:
    try:
        if name is not None:
            look_up(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(message.format(name)) from None
