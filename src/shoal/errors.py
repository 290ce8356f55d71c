"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

CHECK_FAILED = 3  # The exit status of a fit that is held back, and of `shoal check` on a failed check.


class InputError(ValueError):
    """Bad input or options. The message is one line that names the cause and the place."""


class InputChangedError(InputError):
    """Someone wrote to the input while it was being read."""

    def __str__(self) -> str:
        return f"{self.args[0]} keeps changing while it is read: wait for its writer"


class DatabaseLockedError(RuntimeError):
    """Another process holds the database. The message names it."""


def wanted_value(complaint: str) -> str:
    """Pydantic's complaint as the end of "x should be ..."."""
    return complaint.removeprefix("Input should be ").removeprefix("Value error, ").split(", unable")[0]


def describe_failure(error: BaseException) -> str:
    """One line for any error."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError | DatabaseLockedError) else f"{type(error).__name__}: {text}"


def is_interruption(error: BaseException) -> bool:
    """Whether a library made this error of what a signal handler raised, as numba and DuckDB do."""
    if isinstance(error, SystemError) and error.__cause__ is not None:
        return is_interruption(error.__cause__)
    return not isinstance(error, Exception) or (type(error) is RuntimeError and str(error) == "Query interrupted")


@contextmanager
def unwrapping_interruptions() -> Iterator[None]:
    """Raise SIGTERM and Ctrl-C as themselves. Out of a numba kernel they come as the cause of a `SystemError`."""
    try:
        yield
    except SystemError as error:
        cause: BaseException = error
        while isinstance(cause, SystemError) and cause.__cause__ is not None:
            cause = cause.__cause__
        if isinstance(cause, Exception):
            raise
        raise cause from None


def require_extra(extra: str, module: str, what: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{what} needs Shoal's {extra} extra: pip install '.[{extra}]'")
