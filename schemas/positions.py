"""How a position is written in one cell. Both Arrow and DuckDB read these patterns."""

_POINT, _EITHER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?", r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?"
POSITION_FORMS = (
    rf"^\s*[(\[]?\s*(?P<lat>{_POINT})°?\s*,\s*(?P<lon>{_POINT})°?\s*[)\]]?\s*$",
    rf"^\s*[(\[]?\s*(?P<lat>{_EITHER})°?(?:\s*[;,]?\s+|\s*;)(?P<lon>{_EITHER})°?\s*[)\]]?\s*$",
    rf"(?i)^\s*(?:SRID=4326;)?POINT\s*\(\s*(?P<lon>{_POINT})\s+(?P<lat>{_POINT})\s*\)\s*$",
)


def position_columns(name: str) -> list[str]:
    """The names of the two columns that it is read as."""
    return [f"{name} latitude", f"{name} longitude"]
