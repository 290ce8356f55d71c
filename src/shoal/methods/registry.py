"""The methods by their `--method` name. Importing this loads none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from shoal.methods.base import Method


class Entry(NamedTuple):
    module: str
    class_name: str
    kinds: tuple[str, ...]

    def load(self) -> "type[Method[Any]]":
        return getattr(import_module(f"shoal.methods.{self.module}"), self.class_name)


METHODS = {
    "shape": Entry("shape.method", "ShapeMethod", ("curves",)),
    "inner-product": Entry("inner_product.method", "InnerProductMethod", ("curves",)),
    "landmark": Entry("landmark.method", "LandmarkMethod", ("points", "curves")),
    "propagation": Entry("propagation.method", "PropagationMethod", ("points", "curves")),
    "data-field": Entry("data_field.method", "DataFieldMethod", ("points",)),
    "ordered-fcm": Entry("ordered_fcm.method", "OrderedFcmMethod", ("segment",)),
}
DEFAULT_METHODS = {"curves": "shape", "segment": "ordered-fcm"}  # For points it depends on the data: see `choice`.


def methods_for(kind: str) -> list[str]:
    return [name for name, entry in METHODS.items() if kind in entry.kinds]
