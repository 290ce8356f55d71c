"""`shoal explain`: a job's clusters in words, or as SQL."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.options import Database
from shoal.errors import InputError
from shoal.schemas.job import DEFAULT_DB
from shoal.text import printable
from shoal.wording import counted, listed, percent

if TYPE_CHECKING:
    from shoal.explain.fit import Fit

log = logging.getLogger("shoal")


def _print_sentences(fit: "Fit", names: dict[int, str]) -> None:
    from shoal.cli.output import print_table
    from shoal.explain.sentences import describe_clusters

    sentences = describe_clusters(fit)
    sentences |= {cluster: f"{name}: {sentences[cluster]}" for cluster, name in names.items() if cluster in sentences}
    rows: list[list[object]] = [
        [cluster, size, percent(size / fit.n_items).rjust(6), sentences[cluster]] for cluster, size in fit.sizes.items()
    ]
    if noise := fit.n_noise:
        rows.append([None, noise, percent(noise / fit.n_items).rjust(6), "Noise, which fits no cluster."])
    print_table(["cluster", "items", " share", "in words"], rows)


def _print_expression(fit: "Fit") -> None:
    from shoal.explain.expression import decorated_amounts, write_expression
    from shoal.explain.rules import find_rules

    rules = find_rules(fit)
    lines = write_expression(rules, fit).split("\n")
    # SQL has no way to spell out a control character in a name.
    print(*(map(printable, lines) if sys.stdout.isatty() else lines), sep="\n", flush=True)
    agreement = percent(rules.agreement) if rules.saw_every_row else f"about {percent(rules.agreement)}"
    conditions, when_new = counted(rules.n_conditions, "condition"), percent(rules.agreement_when_new)
    log.info(
        "This agrees with the fit on %s of its rows, in %s. On new rows, expect %s.", agreement, conditions, when_new
    )
    if never := sorted(fit.sizes.keys() - rules.clusters_given):
        log.info("It never gives these clusters: %s.", listed(never))
    if names := decorated_amounts(rules, fit):
        log.info(
            "It needs plain numbers in %s, which the input has with separators or signs.", printable(listed(names))
        )


def explain(
    job: Annotated[str, typer.Argument(metavar="JOB", help="The job's name.")],
    sql: Annotated[bool, typer.Option("--sql", help="Print a CASE expression that gives a row its cluster.")] = False,
    group: Annotated[str | None, typer.Option(metavar="VALUE", help="For a job with --by: the group.")] = None,
    db: Database = DEFAULT_DB,
) -> None:
    """Describe each cluster of a job's live fit in a sentence, or all of them in SQL."""
    from shoal.explain.fit import read_fit
    from shoal.report.groups import choose_group, list_groups
    from shoal.store.access import reading, require_job
    from shoal.store.names import names_of

    with reading(Path(db)) as connection:
        require_job(connection, job)
        groups = list_groups(connection, job)
        chosen = choose_group(groups, job, group)
        fit, named = read_fit(connection, chosen["run_id"]), names_of(connection, chosen["run_id"])
    if group is None and len(groups) > 1:
        if sql:
            names = listed([repr(row["name"]) for row in groups])
            raise InputError(f"each group of {job!r} has its own clusters, so give --group: it has {names}")
        log.info("This is the largest of %s, %r. --group picks another.", counted(len(groups), "group"), chosen["name"])
    if sql:
        _print_expression(fit)
    else:
        _print_sentences(fit, named)
