"""Find the groups in curves, tables of points and long sequences."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shoal.errors import InputError

if TYPE_CHECKING:
    from shoal.api.functions import curves, load, points, segment
    from shoal.api.result import Result
    from shoal.estimators import (
        DataFieldClustering,
        InnerProductClustering,
        LandmarkSpectralClustering,
        OrderedFuzzyCMeans,
        PropagationSpectralClustering,
        ShapeClustering,
    )

__version__ = "0.1.0"
__all__ = [
    "DataFieldClustering",
    "InnerProductClustering",
    "InputError",
    "LandmarkSpectralClustering",
    "OrderedFuzzyCMeans",
    "PropagationSpectralClustering",
    "Result",
    "ShapeClustering",
    "curves",
    "load",
    "points",
    "segment",
]


def __getattr__(name: str) -> Any:
    # Each loads on first use, so that the command line starts without numba and scikit-learn.
    if name in __all__:
        module = "api.result" if name == "Result" else "api.functions" if name.islower() else "estimators"
        return getattr(import_module(f"shoal.{module}"), name)
    raise AttributeError(f"module 'shoal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
