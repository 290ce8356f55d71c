"""Addresses of servers. A password typed in one is taken out at once, and kept only while its job runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import unquote

STANDARD_INPUT = "-"
IN_MEMORY = "the table"  # What a Python caller's own is called.

_SCHEME = r"[a-z][\w+.:-]+://"
# A password may hold an unescaped @ or /, so it runs to the last @ before any options. Digits before those are a port.
_IN_ADDRESS = re.compile(
    rf"({_SCHEME}[^:/?[]*):(?!\d+(?:,[^/?@]+)?(?:/[^?@]*)?\?\w+=)([^@]*(?:(?!\?\w+=).)*)(?=@)", re.I | re.S
)
_IN_BUCKET = re.compile(r"(s3a?://[^:/]*):([^@]*(?:@[^/@]*)*)(?=@)", re.I)  # An object's name may hold an @ too.
_AS_OPTION = re.compile(r"(?<=[?&])((?:ssl)?password)=([^&]*)&?", re.I)

Passwords = dict[str, dict[str, str]]  # By the address without them, then by libpq's name for each.
_typed: ContextVar[Passwords | None] = ContextVar("typed", default=None)


def scheme_of(text: str) -> str | None:
    """`postgresql` for any of its spellings, `s3`, or another. None for a path."""
    if not (found := re.match(_SCHEME, text, re.I)):
        return None
    scheme = found[0].lower().removeprefix("jdbc:").removesuffix("://").partition("+")[0]
    return {"postgres": "postgresql", "s3a": "s3"}.get(scheme, scheme)


def split_passwords(text: str) -> tuple[str, dict[str, str]]:
    """The address without its passwords, and those."""
    if (scheme := scheme_of(text)) is None:
        return text, {}
    found = {}
    if login := (_IN_BUCKET if scheme == "s3" else _IN_ADDRESS).match(text):
        text, found["password"] = login[1] + text[login.end() :], unquote(login[2])
    found |= {name.lower(): unquote(value) for name, value in _AS_OPTION.findall(text)}
    return (_AS_OPTION.sub("", text).rstrip("?&") if _AS_OPTION.search(text) else text), found


def hide_passwords(message: str) -> str:
    """For text that may quote what a user typed."""
    plain = re.sub(rf"{_SCHEME}\S+", lambda found: split_passwords(found[0])[0], message, flags=re.I)
    return re.sub(r"(password\s*=\s*)('[^']*'|\S+)", r"\1...", plain, flags=re.I)


@contextmanager
def holding_passwords(passwords: Passwords) -> Iterator[None]:
    token = _typed.set((_typed.get() or {}) | passwords)
    try:
        yield
    finally:
        _typed.reset(token)


def typed_passwords(address: str) -> dict[str, str]:
    return (_typed.get() or {}).get(address, {})
