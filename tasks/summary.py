"""What a command says when it ends, for the terminal and for Prefect's artifact."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shoal.schemas.job import DEFAULT_DB
from shoal.schemas.tables import literal
from shoal.tasks.describe import GroupResult
from shoal.tasks.persist import Command, Receipt
from shoal.text import printable

BARS = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 32
MOST_ROWS = 30
ITEM_NAMES = {"curves": "curves", "points": "points", "segment": "samples"}


@dataclass(frozen=True)
class Summary:
    text: str
    waiting: str | None  # Why the run is not in the database yet.

    def markdown(self) -> str:
        # An indented block has no closing mark for users' text to forge.
        return "\n".join(f"    {line}" for line in self.text.splitlines())


def sparkline(values: np.ndarray, low: float, high: float) -> str:
    if len(values) > SPARK_WIDTH:
        values = np.array([part.mean() for part in np.array_split(values, SPARK_WIDTH)])
    if high - low <= 1e-9 * abs(high):
        return BARS[0] * len(values)
    return "".join(
        BARS[level] for level in np.clip((values - low) / (high - low) * len(BARS), 0, len(BARS) - 1).astype(int)
    )


def _sparklines(result: GroupResult, features: list[str], kind: str) -> tuple[str, dict[int, str]]:
    """A heading, and each label's mean curve, or its means against the other clusters'."""
    profiles = result.tables["profiles"][0].select(["cluster", "feature", "mean", "spread"]).to_pandas()
    if kind == "curves":
        curves = {
            label: rows["mean"].to_numpy()
            for label, rows in profiles.query("feature == @features[0]").groupby("cluster")
        }
        return f"typical {features[0]}", {
            label: sparkline(mean, mean.min(), mean.max()) for label, mean in curves.items()
        }
    by_feature = profiles.groupby("feature")
    reach = by_feature["mean"].transform("std").fillna(0) + by_feature["spread"].transform("mean")
    profiles["score"] = ((profiles["mean"] - by_feature["mean"].transform("mean")) / reach).fillna(0)
    heading = ", ".join(features[:4]) + ", ..." * (len(features) > 4)
    return heading, {label: sparkline(rows["score"].to_numpy(), -1, 1) for label, rows in profiles.groupby("cluster")}


def _aligned(rows: list[list[str]]) -> list[str]:
    """Every column but the last is set to the right."""
    shown = rows[: MOST_ROWS + 1]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in shown]
    return lines + [f"... and {len(rows) - len(shown):,} more"] * (len(rows) > len(shown))


def _quality(result: GroupResult) -> str:
    scores = {row["name"]: row["value"] for row in result.tables["metrics"][0].to_pylist()}
    names = ["silhouette", "neighbour_agreement"] if "silhouette" in scores else ["explained_variance"]
    found = [name for name in [*names, "mean_confidence"] if name in scores]
    return ", ".join(f"{name.replace('_', ' ')} {scores[name]:.2f}" for name in found)


def _cluster_lines(command: Command, receipt: Receipt) -> list[str]:
    [result] = command.results
    numbers = receipt.numbers or result.numbers.tolist() or list(range(len(result.sizes)))
    heading, sparks = _sparklines(result, command.dataset.reading.columns, command.options.kind)
    if "places" in result.tables:
        heading = "centre and radius"
        places = result.tables["places"][0].to_pylist()
        sparks = {row["cluster"]: f"{row['lat']:.5f}, {row['lon']:.5f}  {row['radius_m']:,.0f} m" for row in places}
    rows = [["cluster", "items", "share", heading]]
    for label in np.flatnonzero(result.sizes):
        name, size = "noise" if label == len(result.sizes) - 1 else str(numbers[label]), result.sizes[label]
        rows.append([name, f"{size:,}", f"{size / result.sizes.sum():.1%}", sparks.get(int(label), "")])
    lines = ["", *_aligned(rows), "", f"Quality: {_quality(result)}."]
    if any(change != "new" for _, change, _ in receipt.changes):
        wording = {"new": "{} is new", "gone": "{} is gone", "split": "{} split off {}", "merged": "{} took in {}"}
        moved = [
            wording[change].format(cluster, source) for cluster, change, source in receipt.changes if change != "kept"
        ]
        lines.append(f"Since the last fit: {', '.join(moved) or 'every cluster kept its number'}.")
    return lines


def _group_lines(command: Command) -> list[str]:
    rows = [[str(command.options.by), "items", "clusters", ""]]
    for result in sorted(command.results, key=lambda result: result.error is None)[:MOST_ROWS]:
        verdict = f"failed: {result.error}" if result.error else _quality(result)
        rows.append(
            [result.group.key or "(none)", f"{result.sizes.sum():,}", str(np.count_nonzero(result.sizes[:-1])), verdict]
        )
    failed = sum(result.error is not None for result in command.results)
    return [
        "",
        *_aligned(rows),
        "",
        f"{len(command.results):,} groups, of which {failed:,} failed. `shoal runs` lists all.",
    ]


def _departure_lines(receipt: Receipt) -> list[str]:
    if not receipt.departed:
        return []
    more = f" and {len(receipt.departed) - 5:,} more" if len(receipt.departed) > 5 else ""
    return [f"No longer in the input, and so out of the latest results: {', '.join(receipt.departed[:5])}{more}."]


def _reject_lines(command: Command) -> list[str]:
    reasons = command.dataset.reading.rejects["reason"].value_counts().to_pylist()
    common = sorted(reasons, key=lambda reason: -reason["counts"])[:5]
    return [f"Rejected {reason['counts']:,}: {reason['values']}." for reason in common]


def _query_to_try(command: Command) -> str:
    job, name = command.job, literal(command.job.name)
    if job.kind == "segment":
        query = f"SELECT s.* FROM segments s JOIN latest_runs USING (run_id) WHERE job = {name} LIMIT 10"
    else:
        view = "latest_predictions" if job.kind == "predict" else "latest_assignments"
        query = f"SELECT * FROM {view} WHERE job = {name} LIMIT 10"
    quoted = shlex.quote(query) if re.search(r'["$`\\!]', query) else f'"{query}"'
    db = Path(job.db).relative_to(Path.cwd()) if Path(job.db).is_relative_to(Path.cwd()) else Path(job.db)
    return f"shoal sql {quoted}" + f" --db {shlex.quote(str(db))}" * (str(db) != DEFAULT_DB)


def summarise(command: Command, receipt: Receipt) -> Summary:
    reading, first = command.dataset.reading, command.results[0]
    assigned, rejected = command.tables["assignments"].n_rows, command.tables["rejects"].n_rows
    methods = ", ".join(sorted({result.model.method for result in command.results if result.model}))
    noun, grouped = ITEM_NAMES[command.options.kind], command.options.by is not None
    count = int(np.count_nonzero(first.sizes[:-1]))
    found = "" if grouped else f" in {count} {'phase' if noun == 'samples' else 'cluster'}{'s' * (count != 1)}"
    lines = [
        f"{command.job.name}: {assigned:,} {noun}{found} by {methods}, {rejected:,} rejected.",
        f"Read {reading.rows:,} rows from {command.job.input}.",
        *(reading.notes if grouped else receipt.notes or reading.notes + first.notes),
        *_reject_lines(command),
        *(_group_lines(command) if grouped else _cluster_lines(command, receipt)),
        *_departure_lines(receipt),
    ]
    if receipt.held_by is None:
        lines += [f"Saved as run {receipt.run_id}{' and after' * grouped}. Try:", f"  {_query_to_try(command)}"]
    elif command.job.kind != "predict":
        lines.append("The clusters get their lasting numbers when this run is loaded.")
    return Summary("\n".join(map(printable, lines)), receipt.held_by)
