"""The summary's lines."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from shoal.addresses import STANDARD_INPUT
from shoal.counts import MAX_CLUSTERS
from shoal.explain.deviations import say_deviation, worst_deviations
from shoal.explain.fit import TABLES, Fit
from shoal.explain.sentences import describe_clusters
from shoal.kinds.job_model import kind_of
from shoal.schemas.job import DEFAULT_DB
from shoal.schemas.tables import literal
from shoal.summary.sparklines import curve_cells
from shoal.tasks.describe import GroupResult
from shoal.tasks.persist import Command, Receipt
from shoal.text import printable
from shoal.wording import counted, listed, shortened

MOST_ROWS, MOST_DEVIATIONS, MOST_CHECKS = 30, 5, 10
_CHANGES = {
    "new": "{} is new",
    "returned": "{} is back",
    "gone": "{} is gone",
    "split": "{} split off {}",
    "merged": "{} took in {}",
}


@dataclass(frozen=True)
class Summary:
    text: str
    waiting: str | None = None  # Why the run is not in the database yet.
    held: bool = False  # Whether a check kept the fit, or that of any group, from going live.
    failed_checks: int = 0

    def markdown(self) -> str:
        # An indented block has no closing mark for users' text to forge.
        return "\n".join(f"    {line}" for line in self.text.splitlines())


def _profile_cells(command: Command, result: GroupResult) -> tuple[list[str], dict[int, list[list[str]]]]:
    """Headings, and rows of cells that say what each label is like."""
    reading = command.ingested.reading
    if kind_of(command.any_model).has_shape:
        totals = result.tables["totals"][0].to_pandas() if "totals" in result.tables else None
        period = command.ingested.options.period or "day"
        return curve_cells(result.tables["profiles"][0].to_pandas(), totals, reading.columns, period)
    tables = {name: result.tables[name][0] for name in TABLES if result.tables.get(name)}
    if len(result.sizes) > MAX_CLUSTERS:  # Only the first few are shown.
        tables = {name: table.filter(pc.field("cluster") < MAX_CLUSTERS) for name, table in tables.items()}
    fit = Fit(tables, reading.recipe, reading.columns, command.any_model.kind, int(result.sizes.sum()))
    return ["in words"], {label: [[sentence]] for label, sentence in describe_clusters(fit).items()}


def _aligned(rows: list[list[str]]) -> list[str]:
    """Every column but the last is set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in rows]


def _quality(result: GroupResult) -> str:
    scores = {row["name"]: row["value"] for row in result.tables["metrics"][0].to_pylist()}
    names = ["silhouette", "neighbour_agreement"] if "silhouette" in scores else ["explained_variance"]
    found = [name for name in [*names, "mean_confidence"] if name in scores]
    return ", ".join(f"{name.replace('_', ' ')} {scores[name]:.2f}" for name in found)


def _deviation_lines(command: Command, result: GroupResult, numbers: list[int]) -> list[str]:
    if "deviations" not in result.tables or not len(scored := result.tables["deviations"][0]):
        return []
    noun, lines = _cluster_noun(command), []
    for row in worst_deviations(scored, MOST_DEVIATIONS):
        episode = f"episode {row['phase']}" if noun == "state" else None
        where = ", ".join(filter(None, [row["item_id"], episode, f"{noun} {numbers[row['cluster']]}"]))
        lines.append(f"  {where}: {say_deviation(row)} (z = {row['z']:+,.1f}).")
    return ["Furthest from the usual:", *lines] if lines else [f"No {noun} is far from its usual values or duration."]


def _cluster_noun(command: Command) -> str:
    model = command.any_model
    return "state" if model.params.get("states") else kind_of(model).cluster_noun


def _cluster_lines(command: Command, receipt: Receipt) -> list[str]:
    [result] = command.results
    numbers = receipt.numbers or result.numbers.tolist() or list(range(len(result.sizes)))
    headings, profiles = _profile_cells(command, result)
    rows, labels = [["cluster", "items", "share", *headings]], np.flatnonzero(result.sizes)
    for label in labels[:MOST_ROWS]:
        name, size = "noise" if label == len(result.sizes) - 1 else str(numbers[label]), result.sizes[label]
        if name != "noise" and numbers[label] in receipt.names:
            name = f"{shortened(receipt.names[numbers[label]], 40)}: {name}"
        first, *others = profiles.get(int(label), [[""] * len(headings)])
        rows.append([name, f"{size:,}", f"{size / result.sizes.sum():.1%}", *first])
        rows += [["", "", "", *cells] for cells in others]
    more = [f"... and {len(labels) - MOST_ROWS:,} more"] if len(labels) > MOST_ROWS else []
    lines = ["", *_aligned(rows), *more, "", f"Quality: {_quality(result)}."]
    lines += _deviation_lines(command, result, numbers)
    if any(change != "new" for _, change, _ in receipt.changes):
        moved = [_CHANGES[change].format(own, source) for own, change, source in receipt.changes if change != "kept"]
        more = [f"and {len(moved) - MOST_ROWS:,} more"] if len(moved) > MOST_ROWS else []
        lead = "If it went live" if command.is_candidate or receipt.held else "Since the last fit"
        lines.append(f"{lead}: {', '.join(moved[:MOST_ROWS] + more) or 'every cluster kept its number'}.")
    return lines


def _check_lines(command: Command, receipt: Receipt) -> list[str]:
    failures = list(dict.fromkeys(receipt.failures))
    lines = [
        f"Failed a check{'' if key is None else f' in {key}'}: {message}" for key, message in failures[:MOST_CHECKS]
    ]
    if len(failures) > MOST_CHECKS:
        lines.append(f"`shoal check` lists {len(failures) - MOST_CHECKS:,} more.")
    promote = f"shoal promote {shlex.quote(command.job.name)} --run {receipt.run_id}{_db_option(command)}"
    if receipt.held:
        which = "This fit is" if receipt.held == [None] else f"The fits of {listed(receipt.held)} are"
        lines.append(f"{which} held back, and the live fit stays. If the data is right: {promote}")
    elif command.is_candidate and receipt.run_id:
        lines.append(f"This fit is a candidate, and the live fit stays. To make it live: {promote}")
    return lines


def _db_option(command: Command) -> str:
    db = Path(command.job.db)
    db = db.relative_to(Path.cwd()) if db.is_relative_to(Path.cwd()) else db
    return "" if str(db) == DEFAULT_DB else f" --db {shlex.quote(str(db))}"


def _group_lines(command: Command) -> list[str]:
    rows = [[str(command.ingested.options.by), "items", "clusters", ""]]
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
    reasons = command.ingested.reading.rejects["reason"].value_counts().to_pylist()
    common = sorted(reasons, key=lambda reason: -reason["counts"])[:5]
    return [f"Rejected {reason['counts']:,}: {reason['values']}." for reason in common]


def _query_to_try(command: Command, receipt: Receipt) -> str:
    name = literal(command.job.name)
    if command.is_candidate or receipt.held:
        query = f"SELECT * FROM assignments WHERE run_id = {receipt.run_id} LIMIT 10"
    elif command.is_prediction:
        query = f"SELECT * FROM latest_predictions WHERE job = {name} LIMIT 10"
    elif "segments" in command.tables:
        query = f"SELECT s.* FROM segments s JOIN latest_runs USING (run_id) WHERE job = {name} LIMIT 10"
    else:
        query = f"SELECT * FROM latest_assignments WHERE job = {name} LIMIT 10"
    quoted = shlex.quote(query) if re.search(r'["$`\\!]', query) else f'"{query}"'
    return f"shoal sql {quoted}{_db_option(command)}"


def _headline(command: Command) -> str:
    kind = kind_of(command.any_model)
    assigned, rejected = command.tables["assignments"].n_rows, command.tables["rejects"].n_rows
    methods = ", ".join(sorted({result.model.method for result in command.results if result.model}))
    found = f"{assigned:,} {kind.item_noun}s"
    if command.ingested.options.by is None:
        count = int(np.count_nonzero(command.results[0].sizes[:-1]))
        found += f" in {counted(count, _cluster_noun(command))}"
        if _cluster_noun(command) == "state":
            found += f" and {counted(command.tables['segments'].n_rows, 'segment')}"
    return f"{command.job.name}: {found} by {methods}, {rejected:,} rejected."


def summarise(command: Command, receipt: Receipt) -> Summary:
    reading, grouped = command.ingested.reading, command.ingested.options.by is not None
    source = "standard input" if command.job.input == STANDARD_INPUT else command.job.input
    lines = [_headline(command), f"Read {reading.rows:,} rows from {source}."]
    if passed_over := command.ingested.passed_over:
        lines.append(f"Passed over {counted(passed_over, 'file')} that the job has labelled.")
    if grouped:
        lines += [*reading.notes, *_reject_lines(command), *_group_lines(command)]
    else:
        notes = receipt.notes or [note.text for note in command.notes(command.results[0])]
        lines += [*notes, *_reject_lines(command), *_cluster_lines(command, receipt)]
    lines += _departure_lines(receipt) + _check_lines(command, receipt)
    if receipt.run_id is not None:
        later = " and after" if grouped else ""
        lines += [f"Saved as run {receipt.run_id}{later}. Try:", f"  {_query_to_try(command, receipt)}"]
    elif receipt.locked_by and not command.is_prediction:
        lines.append("The clusters get their lasting numbers when this run is loaded.")
    return Summary("\n".join(map(printable, lines)), receipt.locked_by, bool(receipt.held), len(receipt.failures))
