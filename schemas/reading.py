"""The options that say how an input is read. The command line and job files are built from these fields."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Kind = Literal["curves", "points", "segment"]


def _split_commas(value: Any) -> Any:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_split_commas)]


def option(default: Any, help: str, metavar: str, *kinds: str, **rules: Any) -> Any:
    """A field that is an option of the commands in `kinds`, or of all three."""
    return Field(
        default, description=help, json_schema_extra={"metavar": metavar, "kinds": list(kinds)}, **rules
    )


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Kind
    input: str
    id: str | None = option(None, "The column that names each item.", "COL")
    time: str | None = option(None, "The column that orders the readings.", "COL", "curves", "segment")
    values: Names = option([], "The columns to cluster on. Default: the numeric ones.", "A,B")
    ignore: Names = option([], "Columns to leave out.", "A,B")
    by: str | None = option(None, "Fit one model for each value of this column.", "COL")
    layout: Literal["long", "rows", "columns"] | None = option(
        None, "One reading a row, one curve a row, or one curve a column.", "long|rows|columns", "curves"
    )
    period: Literal["day", "week"] | None = option(
        None, "Cut each series into one curve per local day or week.", "day|week", "curves"
    )
    weight: str | None = option(None, "The column that says how much each row counts.", "COL", "points")
    lat: str | None = option(None, "The latitude column; distances are then in metres.", "COL", "points")
    lon: str | None = option(None, "The longitude column.", "COL", "points")
