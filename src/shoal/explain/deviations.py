"""The segments that differ most from the usual, for the summary and the report."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shoal.wording import number

NOTABLE = 5.0  # Of thousands of scores with heavy tails, several pass three by chance.


def worst_deviations(deviations: pa.Table, most: int) -> list[dict[str, Any]]:
    """The largest notable one of each segment, the worst first."""
    sizes = pc.abs(deviations["z"])
    notable = deviations.append_column("size", sizes).filter(pc.greater_equal(sizes, NOTABLE))
    worst: dict[tuple[str | None, int], dict[str, Any]] = {}
    for row in notable.sort_by([("size", "descending")]).slice(0, 100 * most).to_pylist():
        worst.setdefault((row["item_id"], row["phase"]), row)
    return list(worst.values())[:most]


def say_deviation(row: dict[str, Any]) -> str:
    step = abs(row["value"] - row["usual"]) / 10
    value, usual = number(row["value"], step), number(row["usual"], step)
    if row["feature"] == "duration":
        return f"it lasted {number(row['value'])} samples, against a usual {number(row['usual'])}"
    return f"{row['feature']} was {value}, against a usual {usual}"
