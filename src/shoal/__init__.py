"""Find the groups in curves, tables of points and long sequences."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shoal.errors import InputError

if TYPE_CHECKING:
    from shoal.api.functions import curves as curves
    from shoal.api.functions import load as load
    from shoal.api.functions import points as points
    from shoal.api.functions import segment as segment
    from shoal.api.result import Result as Result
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
# Not in `__all__`: a star import would load DuckDB, and take over common names.
_API = dict.fromkeys(["curves", "load", "points", "segment"], "api.functions") | {"Result": "api.result"}


def __getattr__(name: str) -> Any:
    # Each loads on first use, so that the command line starts without numba and scikit-learn.
    if name in __all__ or name in _API:
        return getattr(import_module(f"shoal.{_API.get(name, 'estimators')}"), name)
    raise AttributeError(f"module 'shoal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_API, "__version__"]
