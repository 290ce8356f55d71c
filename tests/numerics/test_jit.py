import os
import shutil
import subprocess
import sys

from shoal.numerics import jit

SCRIPT = """
import numpy as np
from jit import kernel, summing_kernel

def total(values):
    return values.sum()

for compiled in (kernel(total), summing_kernel(total)):
    print(compiled(np.arange(5.0)), compiled.stats.cache_path)
"""


def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache's folders would go, which stops even root."""
    shutil.copy(jit.__file__, tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment["HOME"] = str(tmp_path / "home")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["10.0 None"] * 2, done.stderr
