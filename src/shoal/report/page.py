"""One self-contained page about a job's latest fit."""

from typing import Any

from duckdb import DuckDBPyConnection as Connection
from jinja2 import Environment, PackageLoader, StrictUndefined

from shoal import wording
from shoal.report.count import explain_count
from shoal.report.curves import draw_shapes
from shoal.report.days import draw_calendar
from shoal.report.groups import choose_group, choose_run, list_groups
from shoal.report.history import changes_since, notes_by_topic, settings, step_timings
from shoal.report.items import find_outliers, reject_reasons
from shoal.report.maps import draw_maps
from shoal.report.palette import style_of
from shoal.report.points import draw_points
from shoal.report.quality import judge_quality
from shoal.report.run import Run, load_run
from shoal.report.sequences import draw_phases
from shoal.report.traits import describe_traits

FILTERS = ("counted", "distance", "latitude", "listed", "longitude", "moment", "number", "percent")


def _templates(names: dict[int, str]) -> Environment:
    templates = Environment(
        loader=PackageLoader("shoal.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in FILTERS}
    templates.globals |= {"style_of": style_of, "name_of": names.get}
    return templates


def _pictures(run: Run) -> dict[str, Any]:
    """What the template of the run's kind needs."""
    if run.kind == "curves":
        return {"shapes": draw_shapes(run) if run.clusters else None, "calendar": draw_calendar(run)}
    if run.kind == "segment":
        return {"phases": draw_phases(run), "traits": describe_traits(run)}
    if "lat" not in run.options:
        traits = describe_traits(run) if run.clusters else None
        return {"figures": draw_points(run), "places": {}, "traits": traits}
    places = {row["cluster"]: row for row in run.rows("FROM places WHERE run_id = $run")}
    traits = describe_traits(run, first_feature=2) if run.clusters and len(run.features) > 2 else None
    return {"figures": draw_maps(run), "places": places, "traits": traits}


def render_report(connection: Connection, job: str, group: str | None = None, run_id: int | None = None) -> str:
    """For a job with --by: an overview of its groups, and the detail of `group` or else of the largest.

    With `run_id`, that fit or prediction alone.
    """
    groups = list_groups(connection, job) if run_id is None else []
    chosen = choose_group(groups, job, group) if run_id is None else choose_run(connection, job, run_id, group)
    run = load_run(connection, chosen["run_id"])
    page = _templates(run.names).get_template(f"{run.kind}.html")
    return page.render(
        run=run,
        groups=groups if run.group_by else [],
        chosen=chosen,
        checks=run.rows("FROM checks WHERE run_id = $run ORDER BY passed, rowid"),
        quality=judge_quality(run),
        count=explain_count(run),
        outliers=find_outliers(run),
        rejects=reject_reasons(run),
        changes=changes_since(run),
        notes=notes_by_topic(run),
        steps=step_timings(run),
        settings=settings(run),
        **_pictures(run),
    )
