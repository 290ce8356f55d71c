"""Keeps users' text from being taken for a command."""

import re


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
