"""Logins under Prefect: taken from its secrets, and kept out of its record of a flow's parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from prefect import Flow

from shoal.addresses import hide_passwords, split_passwords
from shoal.environment import environment_with
from shoal.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


def _variables_of(name: str) -> dict[str, str]:
    from prefect.blocks.system import Secret

    try:
        value = Secret.load(name, _sync=True).get()  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise InputError(f"the Prefect server has no secret named {name!r}") from None
    variables = value if isinstance(value, dict) else {"PGPASSWORD": value}
    if not all(re.fullmatch(r"(PG|AWS_)[A-Z0-9_]+", key) for key in variables):
        raise InputError(f"the secret {name!r} should be a password, or JSON whose keys start with PG or AWS_")
    return {key: str(text) for key, text in variables.items()}


@contextmanager
def logged_in(secret: str | None) -> Iterator[None]:
    with environment_with(_variables_of(secret) if secret else {}):
        yield


def _without_passwords(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_passwords(item) for name, item in value.items()}
    return hide_passwords(split_passwords(value)[0]) if isinstance(value, str) else value


class _DiscreetFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return dict(_without_passwords(super().serialize_parameters(parameters)))

    def with_options(self, **options: Any) -> Flow[P, R]:
        return hiding_passwords(super().with_options(**options))


def hiding_passwords(flow: Flow[P, R]) -> Flow[P, R]:
    """Prefect records the parameters before the flow's own code can look at them."""
    flow.__class__ = _DiscreetFlow  # Neither @flow nor with_options makes a subclass.
    return flow
