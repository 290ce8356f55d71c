"""Find the groups in curves, tables of points and long sequences."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shoal.errors import InputError

if TYPE_CHECKING:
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
    "ShapeClustering",
]


def __getattr__(name: str) -> Any:
    # Estimators load on first use, so that the command line starts without numba and scikit-learn.
    if name in __all__:
        return getattr(import_module("shoal.estimators"), name)
    raise AttributeError(f"module 'shoal' has no attribute {name!r}")
