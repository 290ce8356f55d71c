"""Makes the process fit for machines with no locale and no writable installation."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

from shoal.errors import InputError
from shoal.home import home_path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h


def use_unicode() -> None:
    """Under `LC_ALL=C`, Python may take arguments and file names as ASCII. Only a new start can change that."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def find_room_for_kernels() -> None:
    """numba keeps compiled kernels beside their source, and reads its settings when it is imported."""
    if not os.access(Path(__file__).parent, os.W_OK):
        with suppress(InputError):  # It is reported by the commands that need a home.
            os.environ.setdefault("NUMBA_CACHE_DIR", str(home_path() / "kernels"))


def tune_process() -> None:
    """A command is short, and makes many arrays of a few megabytes. Few of its objects form cycles."""
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Steps use one. The others would spin while it loads.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc would unmap each, and fault it in again.
        mallopt(_M_MMAP_THRESHOLD, 1 << 25)
        mallopt(_M_TRIM_THRESHOLD, 1 << 28)
