# Written by `python -m shoal.api.signatures`.
import os
from collections.abc import Sequence
from typing import Any, Literal

from shoal.api.result import Result

def load(job: str, db: str | os.PathLike[str] = "shoal.duckdb") -> Result:
    """A stored job's live fit. It is copied into memory, so the database stays free."""

def curves(
    data: Any,
    *,
    id: str | Sequence[str] | None = None,
    time: str | Sequence[str] | None = None,
    tag: str | None = None,
    values: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    by: str | None = None,
    layout: Literal["long", "rows", "columns"] | None = None,
    period: Literal["day", "week"] | None = None,
    window: int | None = None,
    step: int | None = None,
    timezone: str | None = None,
    source_timezone: str | None = None,
    max_gap: float | None = None,
    repeats: Literal["average"] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    table: str | None = None,
    query: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    db: str | os.PathLike[str] | None = None,
    export: str | os.PathLike[str] | None = None,
    method: str | None = None,
    variant: Literal["refined", "patent"] = "refined",
    clusters: int | str | range = "auto",
    set: dict[str, Any] | None = None,
    seed: int = 0,
    candidate: bool = False,
    job: str | None = None,
) -> Result:
    """Group curves by their shape, such as meters' days or batch runs.

    Args:
        data: A pandas, Polars or Arrow table, a 2-D array, or a path, pattern or address as the command takes it.
        id: The column that names each item, or several: A,B.
        time: The column that orders the readings.
        tag: The column that names each reading's channel, as in a historian's export.
        values: The columns to cluster on. Default: the numeric ones.
        ignore: Columns to leave out.
        by: Fit one model for each value of this column.
        layout: One reading a row, one curve a row, or one curve a column.
        period: Cut each series into one curve per local day or week.
        window: Cut each series into curves of N readings.
        step: Start a window every N readings. Default: the window's length.
        timezone: The local time zone, such as Europe/Paris, for times with a UTC offset.
        source_timezone: The zone that times without an offset are written in, such as UTC.
        max_gap: Reject a curve with a gap over this share of it. Default: 0.2.
        repeats: Average a series' readings at the same time, even if many of them differ.
        missing: Values that stand for a missing reading, such as -200.
        table: The table or view to read from a database.
        query: A SELECT to read from a database.
        sheet: The sheet to read from a workbook.
        header: The line that holds the column names, or 0 for none. Default: found.
        date_order: How to read a date like 03/04/05.
        decimal: The decimal mark, to read a number like 1,234.
        encoding: A text file's encoding, such as cp1252. Default: found.
        db: Store the result in this DuckDB file. Without it, nothing is written.
        export: Also keep the latest results in this folder, as Parquet. It may be in s3://.
        method: One of shape, inner-product, landmark, propagation. Default: shape.
        variant: `patent` is the method as written; `refined` mends it. Default: refined.
        clusters: How many clusters; a range takes the best count within it. Default: auto.
        set: The method's own parameters, by name.
        seed: The seed of every random choice. Default: 0.
        candidate: Store the fit beside the live one, and say what it would change.
        job: The name that ties stored refits together. Default: the input's file stem, or this function's name.
    """

def points(
    data: Any,
    *,
    id: str | Sequence[str] | None = None,
    values: str | Sequence[str] | None = None,
    categories: bool = False,
    ignore: str | Sequence[str] | None = None,
    by: str | None = None,
    weight: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    table: str | None = None,
    query: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    db: str | os.PathLike[str] | None = None,
    export: str | os.PathLike[str] | None = None,
    method: str | None = None,
    variant: Literal["refined", "patent"] = "refined",
    clusters: int | str | range = "auto",
    scale: Literal["auto", "standard", "none", "cosine"] = "auto",
    radius: float | str | None = None,
    min_points: float | None = None,
    set: dict[str, Any] | None = None,
    seed: int = 0,
    candidate: bool = False,
    job: str | None = None,
) -> Result:
    """Group the rows of a table, such as customers or GPS fixes.

    Args:
        data: A pandas, Polars or Arrow table, a 2-D array, or a path, pattern or address as the command takes it.
        id: The column that names each item, or several: A,B.
        values: The columns to cluster on. Default: the numeric ones.
        categories: Cluster on the text and true/false columns too.
        ignore: Columns to leave out.
        by: Fit one model for each value of this column.
        weight: The column that says how much each row counts.
        lat: The latitude column; distances are then in metres.
        lon: The longitude column. Name one column twice if its cells hold both.
        missing: Values that stand for a missing reading, such as -200.
        table: The table or view to read from a database.
        query: A SELECT to read from a database.
        sheet: The sheet to read from a workbook.
        header: The line that holds the column names, or 0 for none. Default: found.
        date_order: How to read a date like 03/04/05.
        decimal: The decimal mark, to read a number like 1,234.
        encoding: A text file's encoding, such as cp1252. Default: found.
        db: Store the result in this DuckDB file. Without it, nothing is written.
        export: Also keep the latest results in this folder, as Parquet. It may be in s3://.
        method: One of landmark, propagation, data-field. Default: the one whose clusters score highest.
        variant: `patent` is the method as written; `refined` mends it. Default: refined.
        clusters: How many clusters; a range takes the best count within it. Default: auto.
        scale: Suit each column, give all the same spread, keep the units, or compare directions. Default: auto.
        radius: With lat and lon: the scale of the hot-spots, such as 200m or 5km.
        min_points: The fewest points within radius of a hot-spot's core, or else in a hot-spot.
        set: The method's own parameters, by name.
        seed: The seed of every random choice. Default: 0.
        candidate: Store the fit beside the live one, and say what it would change.
        job: The name that ties stored refits together. Default: the input's file stem, or this function's name.
    """

def segment(
    data: Any,
    *,
    id: str | Sequence[str] | None = None,
    time: str | Sequence[str] | None = None,
    tag: str | None = None,
    values: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    by: str | None = None,
    timezone: str | None = None,
    source_timezone: str | None = None,
    repeats: Literal["average"] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    table: str | None = None,
    query: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    db: str | os.PathLike[str] | None = None,
    export: str | os.PathLike[str] | None = None,
    method: str | None = None,
    variant: Literal["refined", "patent"] = "refined",
    clusters: int | str | range = "auto",
    states: int | str | None = None,
    set: dict[str, Any] | None = None,
    seed: int = 0,
    candidate: bool = False,
    job: str | None = None,
) -> Result:
    """Split one long sequence, or one per id, into phases.

    Args:
        data: A pandas, Polars or Arrow table, a 2-D array, or a path, pattern or address as the command takes it.
        id: The column that names each item, or several: A,B.
        time: The column that orders the readings.
        tag: The column that names each reading's channel, as in a historian's export.
        values: The columns to cluster on. Default: the numeric ones.
        ignore: Columns to leave out.
        by: Fit one model for each value of this column.
        timezone: The local time zone, such as Europe/Paris, for times with a UTC offset.
        source_timezone: The zone that times without an offset are written in, such as UTC.
        repeats: Average a series' readings at the same time, even if many of them differ.
        missing: Values that stand for a missing reading, such as -200.
        table: The table or view to read from a database.
        query: A SELECT to read from a database.
        sheet: The sheet to read from a workbook.
        header: The line that holds the column names, or 0 for none. Default: found.
        date_order: How to read a date like 03/04/05.
        decimal: The decimal mark, to read a number like 1,234.
        encoding: A text file's encoding, such as cp1252. Default: found.
        db: Store the result in this DuckDB file. Without it, nothing is written.
        export: Also keep the latest results in this folder, as Parquet. It may be in s3://.
        method: One of ordered-fcm. Default: ordered-fcm.
        variant: `patent` is the method as written; `refined` mends it. Default: refined.
        clusters: How many clusters; a range takes the best count within it. Default: auto.
        states: Give segments that are alike one cluster number, wherever they recur.
        set: The method's own parameters, by name.
        seed: The seed of every random choice. Default: 0.
        candidate: Store the fit beside the live one, and say what it would change.
        job: The name that ties stored refits together. Default: the input's file stem, or this function's name.
    """
