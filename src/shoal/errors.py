"""The errors that users are meant to read."""


class InputError(ValueError):
    """Bad input or options. The message is one line that names the cause and the place."""
