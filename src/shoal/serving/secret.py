"""Secrets, in files that only their owner can read."""

import os
import secrets
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)  # A file that is written over keeps its old mode.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
        file.write(text)


def new_secret(path: Path) -> str:
    """Make one server's secret, as `user:password`.

    None is used twice, because a browser left open sends it to whoever takes the port next.
    """
    secret = f"shoal:{secrets.token_hex(24)}"
    write_private(path, secret)
    return secret
