"""The methods by their `--method` name. Importing this loads none of them."""

from importlib import import_module
from typing import Any, NamedTuple


class Entry(NamedTuple):
    module: str
    estimator: str
    kinds: tuple[str, ...]

    def load(self) -> Any:
        return getattr(import_module(f"shoal.methods.{self.module}"), self.estimator)


METHODS = {
    "shape": Entry("shape.estimator", "ShapeClustering", ("curves",)),
    "inner-product": Entry("inner_product.estimator", "InnerProductClustering", ("curves",)),
    "landmark": Entry("landmark.estimator", "LandmarkSpectralClustering", ("points", "curves")),
    "propagation": Entry("propagation.estimator", "PropagationSpectralClustering", ("points", "curves")),
    "data-field": Entry("data_field.estimator", "DataFieldClustering", ("points",)),
    "ordered-fcm": Entry("ordered_fcm.estimator", "OrderedFuzzyCMeans", ("segment",)),
}
DEFAULT_METHODS = {"curves": "shape", "segment": "ordered-fcm"}  # For points it depends on the data: see `choice`.


def methods_for(kind: str) -> list[str]:
    return [name for name, entry in METHODS.items() if kind in entry.kinds]
