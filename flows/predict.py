"""The chain of `shoal predict`. The stored model takes the place of the matrix and its solution."""

from pathlib import Path

from pydantic import ValidationError

from shoal.addresses import IN_MEMORY, scheme_of
from shoal.engine.blocks import Blocks
from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.flows.groups import for_each_group
from shoal.kinds.checks import compare_vitals
from shoal.kinds.job_model import JobModel, apply_model, kind_of
from shoal.notes import Note
from shoal.readers.origins.memory import Table
from shoal.schemas.arrow import from_rows
from shoal.schemas.job import PredictJob, explain
from shoal.schemas.reading import ReadOptions
from shoal.store.access import reading as reading_database
from shoal.store.access import require_job
from shoal.store.labels import labelled_files
from shoal.store.models import StoredModel, latest_models
from shoal.tasks.describe import GroupResult, count_novel, describe_group
from shoal.tasks.ingest import Group, ingest_input
from shoal.tasks.persist import Outcome, persist
from shoal.tasks.validate import validate

PLACE_IN_SOURCE = ("query", "sheet", "table")


def _format_of(source: str) -> str:
    if scheme_of(source) == "postgresql":
        return "postgresql"
    return source if source == IN_MEMORY else Path(source).suffix


def _read_options(job: PredictJob, model: JobModel, same_format: bool) -> ReadOptions:
    keep_place = same_format and not any(name in job.reading for name in PLACE_IN_SOURCE)
    kept = {name: value for name, value in model.options.items() if keep_place or name not in PLACE_IN_SOURCE}
    try:
        return ReadOptions(**kept | job.reading, input=job.input)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _read_live_fit(job: PredictJob) -> tuple[dict[str | None, StoredModel], set[str]]:
    """Its models, and the digests of the files to pass over."""
    with reading_database(Path(job.db)) as connection:
        require_job(connection, job.name)
        return latest_models(connection, job.name), labelled_files(connection, job.name) if job.new_only else set()


def predict_chain(
    job: PredictJob, run: JobRunner, table: Table | None = None, models: dict[str | None, StoredModel] | None = None
) -> Outcome:
    """`models` take the place of the job's live ones."""
    stored, labelled = (models, set()) if models else _read_live_fit(job)
    newest = max(stored.values(), key=lambda model: model.run_id)
    newest_model = newest.load()
    options = _read_options(job, newest_model, _format_of(newest.source) == _format_of(job.input))
    ingested = ingest_input(options, run, table, newest_model.recipe, labelled)

    def label(group: Group, run: Runner) -> GroupResult:
        if group.key not in stored:
            raise InputError(f"the job has no model for {options.by} {group.key!r}")
        own = stored[group.key]
        model = newest_model if own is newest else own.load()
        if model.columns != newest_model.columns:
            raise InputError(f"this group's model, of run {own.run_id}, has other columns than the job's newest fit")
        # Prepare as the fit did, and assign.
        kind = kind_of(model)
        rows = kind.to_rows(group.data, run)
        found = apply_model(model, rows, group.offsets, run)
        tables, described = describe_group(kind, group, rows, found, ingested.reading, run, model=model)
        novel = sum(map(count_novel, tables["assignments"]))
        text = f"Used the model of run {own.run_id}. Items unlike any cluster (novelty 1 or more): {novel:,}."
        if (now := described.vitals) and model.vitals:
            order = list(range(len(model.columns)))
            checks = compare_vitals(now, now.shares[0], now.novel, order, model.vitals, model.columns, model.kind)
            table = from_rows("checks", (check._asdict() | {"run_id": group.index} for check in checks))
            tables["checks"] = Blocks([table], [len(table)])
        notes = [Note("method", text)]
        return GroupResult(group, tables, described.sizes, notes, model, None, own.run_id, own.numbering, own.numbers)

    command = for_each_group(label, job, ingested, run)
    run(validate, **command.tables)
    return Outcome(command, run.act(persist, command, run))
