"""Writes a query's result as a GeoJSON feature collection (RFC 7946)."""

from pathlib import Path

import duckdb

from shoal.duckdb_file import quoted
from shoal.errors import InputError

PAGE_ROWS = 10_000


def _property(name: str, kind: str) -> str:
    """JSON has no infinity."""
    value = quoted(name)
    return (
        f"{value} := CASE WHEN isfinite({value}) THEN {value} END"
        if kind in ("float", "double")
        else f"{value} := {value}"
    )


def write_geojson(result: duckdb.DuckDBPyRelation, path: Path) -> None:
    if len({name.lower() for name in result.columns}) < len(result.columns):
        raise InputError("two columns have one name, which a .geojson file cannot hold: rename one with AS")
    columns = dict(zip(result.columns, result.types, strict=True))
    outline = next((name for name in columns if name.lower() == "outline"), None)
    if outline is None:
        raise InputError("a .geojson file needs a column named outline, as the table places has")
    others = ", ".join(_property(name, kind.id) for name, kind in columns.items() if name != outline)
    features = result.project(f"""json_object('type', 'Feature', 'geometry', {quoted(outline)}::JSON,
        'properties', {f"to_json(struct_pack({others}))" if others else "json_object()"})""")
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        separator = "\n"
        for batch in features.to_arrow_reader(PAGE_ROWS):
            for feature in batch.column(0).to_pylist():
                file.write(separator + feature)
                separator = ",\n"
        file.write("\n]}\n")
