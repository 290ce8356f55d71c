"""The errors that users are meant to read."""


class InputError(ValueError):
    """Bad input or options. The message is one line that names the cause and the place."""


class DatabaseLockedError(RuntimeError):
    """Another process holds the database. The message names it."""


def describe_failure(error: BaseException) -> str:
    """One line for any error."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError | DatabaseLockedError) else f"{type(error).__name__}: {text}"
