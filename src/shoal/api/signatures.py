"""Shows the commands' options as the functions' own. `python -m shoal.api.signatures` writes `functions.pyi` anew."""

import textwrap
from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from shoal.schemas.options import FITS, OPTIONS, describe_option, option_names

F = TypeVar("F", bound=Callable[..., Any])

STUB = Path(__file__).with_name("functions.pyi")
_OF_PREFECT = ("direct", "dask", "secret")
_PATH = "str | os.PathLike[str]"
_TYPES = {
    "id": "str | Sequence[str]",
    "time": "str | Sequence[str]",
    "values": "str | Sequence[str]",
    "ignore": "str | Sequence[str]",
    "missing": "str | float | Sequence[str | float]",
    "clusters": "int | str | range",
    "states": "int | str",
    "radius": "float | str",
    "set": "dict[str, Any]",
    "db": _PATH,
    "export": _PATH,
}
_TEXTS = {
    "db": "Store the result in this DuckDB file. Without it, nothing is written.",
    "job": "The name that ties stored refits together. Default: the input's file stem, or this function's name.",
    "set": "The method's own parameters, by name.",
}
_DATA = "A pandas, Polars or Arrow table, a 2-D array, or a path, pattern or address as the command takes it."
_STUB_HEAD = '''# Written by `python -m shoal.api.signatures`.
import os
from collections.abc import Sequence
from typing import Any, Literal

from shoal.api.result import Result

def load(job: str, db: str | os.PathLike[str] = "shoal.duckdb") -> Result:
    """A stored job's live fit. It is copied into memory, so the database stays free."""
'''


def fit_options(kind: str) -> list[str]:
    return [name for name in option_names(kind) if name not in _OF_PREFECT]


def _default(name: str) -> Any:
    default = OPTIONS[name].default
    return None if name == "db" or default in ("", [], {}) else default


def _type(name: str) -> str:
    plain: Any = OPTIONS[name].annotation
    if type(None) in get_args(plain):
        plain = get_args(plain)[0]
    written = _TYPES.get(name) or (
        f"Literal{list(get_args(plain))}" if get_origin(plain) is Literal else plain.__name__
    )
    return f"{written} | None" if _default(name) is None else written


def _docstring(kind: str) -> str:
    texts = {name: _TEXTS.get(name) or describe_option(name, OPTIONS[name], kind) for name in fit_options(kind)}
    lines = (
        textwrap.fill(f"{name}: {text.replace(' --', ' ')}", 110, initial_indent=4 * " ", subsequent_indent=8 * " ")
        for name, text in ({"data": _DATA} | texts).items()
    )
    return "\n".join([FITS[kind], "", "Args:", *lines])


def showing_options(function: F) -> F:
    """For `help` and notebooks. The function is named after its kind."""
    kind = function.__name__
    options = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=_default(name), annotation=_type(name))
        for name in fit_options(kind)
    ]
    signature = Signature([Parameter("data", Parameter.POSITIONAL_OR_KEYWORD), *options], return_annotation="Result")
    function.__signature__, function.__doc__ = signature, _docstring(kind)  # type: ignore[attr-defined]
    return function


def stub_text() -> str:
    parts = [_STUB_HEAD]
    for kind in FITS:
        options = "".join(f"    {name}: {_type(name)} = {_default(name)!r},\n" for name in fit_options(kind))
        docstring = textwrap.indent(f'"""{_docstring(kind)}\n"""\n', 4 * " ")
        parts.append(
            f"def {kind}(\n    data: Any,\n    *,\n{options.replace(chr(39), chr(34))}) -> Result:\n{docstring}"
        )
    return "\n".join(parts)


if __name__ == "__main__":
    STUB.write_text(stub_text())
