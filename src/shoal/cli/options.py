"""Builds a command's options from a job model's fields, so that each is described once."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from shoal.schemas.job import RunOptions
from shoal.schemas.options import OPTIONS, describe_option
from shoal.schemas.reading import ReadOptions

RUN_FLAGS = ("candidate", "new_only")

Database = Annotated[str, typer.Option("--db", metavar="PATH", help="The results database.")]


def _parameter(name: str, field: FieldInfo, kind: str) -> Parameter:
    """Every option is taken as text and left for the job model to parse, as a job file's would be."""
    metavar = field.json_schema_extra["metavar"]  # type: ignore[index]
    panel = (
        "Reading"
        if name in ReadOptions.model_fields
        else "Running"
        if name in (*RunOptions.model_fields, *RUN_FLAGS)
        else "Clustering"
    )
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        metavar=str(metavar),
        help=describe_option(name, field, kind),
        rich_help_panel=panel,
        show_default=False,
    )
    takes: Any = bool | None if field.annotation is bool else list[str] | None if _repeats(field) else str | None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[takes, option])


def _repeats(field: FieldInfo) -> bool:
    return isinstance(field.default, list | dict)


def with_options(
    action: Callable[[dict[str, Any]], None], arguments: dict[str, tuple[str, str]], names: Iterable[str], kind: str
) -> Callable[..., None]:
    """A command that passes `action` its arguments and the options that were given."""

    def command(**given: Any) -> None:
        chosen = {name: value for name, value in given.items() if value not in (None, [])}
        lists = {name: ",".join(value) for name, value in chosen.items() if isinstance(value, list) and name != "set"}
        action(chosen | lists)

    positional = [
        Parameter(
            name, Parameter.POSITIONAL_OR_KEYWORD, annotation=Annotated[str, typer.Argument(metavar=metavar, help=text)]
        )
        for name, (metavar, text) in arguments.items()
    ]
    options = [_parameter(name, OPTIONS[name], kind) for name in names]
    command.__signature__ = Signature([*positional, *options])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*positional, *options)}
    return command
