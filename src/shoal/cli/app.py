"""The `shoal` command: its subcommands, and how errors become one line and an exit status."""

import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

import shoal
from shoal.addresses import hide_passwords
from shoal.cli import live, queries
from shoal.cli.explain import explain
from shoal.cli.jobs import add_job_commands
from shoal.cli.startup import find_room_for_kernels, tune_process, use_unicode
from shoal.errors import DatabaseLockedError, InputError, describe_failure, is_interruption
from shoal.network import UnreachableError
from shoal.text import printable

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
add_job_commands(app)
for command in (explain, queries.report, live.check, live.promote, live.name, queries.sql, queries.runs, queries.prune):
    app.command()(command)

_signals_received: list[int] = []


def _print_version(asked: bool) -> None:
    if asked:
        print(f"shoal {shoal.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find the groups in curves, tables of points and long sequences, and keep them in DuckDB.

    Exit status: 0 done; 2 bad input or options; 3 a fit was held back, or `check` found a failed check; 75 the
    database is locked, and a finished run is saved beside it; 1 anything else.
    """


def _fail(message: str, status: int) -> int:
    print(f"shoal: {printable(hide_passwords(message))}", file=sys.stderr)
    return status


def invoke(arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    log, handler = logging.getLogger("shoal"), logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        return int(app(arguments or ["--help"], prog_name="shoal", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(" ".join(error.format_message().split()), 2)
    except InputError as error:
        return _fail(describe_failure(error), 2)
    except DatabaseLockedError as error:
        return _fail(describe_failure(error), 75)
    except UnreachableError as error:
        return _fail(str(error), 1)
    except Exception as error:
        if is_interruption(error):
            return _fail("interrupted", 128 + (_signals_received or [signal.SIGTERM])[0])
        if os.environ.get("SHOAL_DEBUG"):
            raise
        return _fail(f"{describe_failure(error)} (SHOAL_DEBUG=1 shows where)", 1)


def _exit_tidily(number: int, frame: object) -> NoReturn:
    _signals_received.append(number)  # A library may swallow what is raised here, or make another error of it.
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def main() -> NoReturn:
    use_unicode()
    find_room_for_kernels()
    tune_process()
    signal.signal(signal.SIGTERM, _exit_tidily)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # A shell's background job must go on ignoring it.
        signal.signal(signal.SIGINT, _exit_tidily)
    status = invoke(sys.argv[1:])
    if _signals_received:
        status = 128 + _signals_received[0]
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    os._exit(status)  # All is written and closed. Unloading the libraries would take up to a second more.
