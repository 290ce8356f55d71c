"""Turns a Python call into a job, and the job's errors into Python's terms."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shoal.addresses import IN_MEMORY
from shoal.errors import InputError
from shoal.readers.origins.memory import Table, as_table
from shoal.schemas.job import NO_DB, Job, parse_job
from shoal.schemas.options import OPTIONS


def _as_in_a_job_file(name: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if name == "clusters" and isinstance(value, range) and value:
        return f"{value[0]}-{value[-1]}"
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return ",".join(map(str, value)) if name in ("id", "time") else np.asarray(value, object).tolist()
    return value


def make_job(kind: str, data: Any, options: dict[str, Any], allowed: list[str]) -> tuple[Job, Table | None]:
    if unknown := sorted(options.keys() - set(allowed)):
        raise InputError(f"{kind} has no option {unknown[0]!r}; it has {', '.join(allowed)}")
    given = {name: _as_in_a_job_file(name, value) for name, value in options.items() if value is not None}
    for name in ("candidate", "export"):
        if given.get(name) and "db" not in given:
            raise InputError(f"--{name} needs --db")
    changes: dict[str, Any] = {} if "db" in given else {"db": NO_DB}
    if isinstance(data, str | os.PathLike):
        table, given["input"] = None, os.fspath(data)
    else:
        table, given = as_table(data), {"job": kind, "input": IN_MEMORY} | given
        changes["input"] = IN_MEMORY
    return parse_job(given | {"kind": kind, "direct": True}, Path.cwd()).model_copy(update=changes), table


def _as_keyword(found: re.Match[str]) -> str:
    name = found[1].replace("-", "_")
    return f"{name}=" if name in OPTIONS else found[0]


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Bad input is no fault of the code below, so the traceback ends here."""
    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"(?<![\w'-])--([a-z][a-z-]*)", _as_keyword, str(error))) from None
