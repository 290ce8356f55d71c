"""Prints another OpenBLAS kernel that this processor can run, or nothing. `make test` uses it."""

import numpy  # noqa: F401  (its BLAS must be loaded to be found)
from threadpoolctl import threadpool_info

# Each needs fewer instructions than the kernel in use.
SECOND_KERNELS = {
    "sapphirerapids": "Haswell",
    "cooperlake": "Haswell",
    "skylakex": "Haswell",
    "haswell": "Sandybridge",
    "zen": "Sandybridge",
    "sandybridge": "Nehalem",
}

if __name__ == "__main__":
    kernels = [library["architecture"] for library in threadpool_info() if library["internal_api"] == "openblas"]
    print(SECOND_KERNELS.get(str(kernels[0]).lower(), "") if kernels else "")
