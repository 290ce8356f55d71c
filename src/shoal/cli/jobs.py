"""The commands that run jobs."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from shoal.cli.options import RUN_FLAGS, with_options
from shoal.errors import CHECK_FAILED, DatabaseLockedError
from shoal.schemas.job import Job, RunOptions, anchored, load_job, parse_job
from shoal.schemas.options import FITS, READING_ANEW, option_names

INPUT = (
    "INPUT",
    "A CSV, Parquet, Excel, .npy, .ts, DuckDB or SQLite file, a folder, a quoted pattern such as 'days/*.csv', "
    "an s3:// or postgresql:// address, or - for standard input.",
)


def _launch(job: Job) -> None:
    # The summary or one line of error is the report; Prefect's own logs still reach its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from shoal.flows.launch import launch

    summary = launch(job)
    print(summary.text)
    if summary.waiting:
        raise DatabaseLockedError(
            f"{summary.waiting}. The run is saved beside it, and the next command that can write will load it"
        )
    if summary.held:
        raise typer.Exit(CHECK_FAILED)


def _run_file(given: dict[str, Any]) -> None:
    path = Path(given.pop("file"))
    here = {name: anchored(given[name], Path.cwd()) for name in ("db", "export") if name in given}
    _launch(load_job(path, **given | here))


def serve(
    files: Annotated[list[Path], typer.Argument(metavar="JOB.toml...", help="Job files, each with a schedule.")],
    port: Annotated[
        int, typer.Option(metavar="N", min=1, max=65535, help="The port of Prefect's UI on 127.0.0.1.")
    ] = 4200,
) -> None:
    """Run jobs on their schedules until stopped, with Prefect's UI."""
    from shoal.flows.serving import serve_jobs

    serve_jobs(files, port)


def add_job_commands(app: typer.Typer) -> None:
    def add(kind: str, text: str, arguments: dict[str, tuple[str, str]], names: list[str]) -> None:
        def action(given: dict[str, Any]) -> None:
            _launch(parse_job(given | {"kind": kind}, Path.cwd()))

        app.command(kind, help=text)(with_options(action, arguments, names, kind))

    for kind, text in FITS.items():
        add(kind, text, {"input": INPUT}, option_names(kind))
    running = [name for name in option_names("curves") if name in RunOptions.model_fields]
    add(
        "predict",
        "Label new data with a job's live model. The input is read as the fit's was, unless told otherwise.",
        {"job": ("JOB", "The job's name."), "input": INPUT},
        [*READING_ANEW, "new_only", *running],
    )
    job_file = {"file": ("JOB.toml", "Its keys are a command's options; its relative paths start at its folder.")}
    app.command("run", help="Run a job file once.")(with_options(_run_file, job_file, [*running, *RUN_FLAGS], "run"))
    app.command()(serve)
