"""Find the groups in curves, tables of points and long sequences."""

from typing import TYPE_CHECKING, Any

from shoal.errors import InputError
from shoal.methods.registry import METHODS

if TYPE_CHECKING:
    from shoal.methods.data_field.estimator import DataFieldClustering
    from shoal.methods.inner_product.estimator import InnerProductClustering
    from shoal.methods.landmark.estimator import LandmarkSpectralClustering
    from shoal.methods.ordered_fcm.estimator import OrderedFuzzyCMeans
    from shoal.methods.propagation.estimator import PropagationSpectralClustering
    from shoal.methods.shape.estimator import ShapeClustering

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
    for entry in METHODS.values():
        if entry.estimator == name:
            return entry.load()
    raise AttributeError(f"module 'shoal' has no attribute {name!r}")
