"""Gives Prefect's client a home where the user has none that it could write to."""

import os
from pathlib import Path

from shoal.home import home_folder


def provide_prefect_home() -> None:
    """Call this before Prefect's first import, which looks for its profiles and makes `~/.prefect`."""
    try:
        home = Path.home()
    except RuntimeError:  # No HOME and no entry in the password file, as in many containers.
        home = home_folder("prefect", "client")
        os.environ["HOME"] = str(home)
    if os.environ.get("PREFECT_HOME"):
        return
    if not os.access(home / ".prefect", os.X_OK) and not os.access(home, os.W_OK | os.X_OK):
        os.environ["PREFECT_HOME"] = str(home_folder("prefect", "client"))
