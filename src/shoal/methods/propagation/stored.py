"""The stored form of the propagation method's model. Every key is part of the database's format."""

from shoal.methods.interior import read_interior, write_interior
from shoal.methods.propagation.labels import LandmarkLabels
from shoal.methods.propagation.model import PropagationModel
from shoal.methods.stored_parts import read_projection, write_projection
from shoal.methods.tags import Stored, require_tag


def write_propagation(model: PropagationModel) -> Stored:
    return {
        "tag": "propagation/1",
        "projection": model.projection and write_projection(model.projection),
        "rounding": model.rounding,
        "landmarks": model.landmarks,
        "labels": model.labels.labels,
        "support": model.labels.support,
        "unit": model.unit,
        "neighbours": model.neighbors,
        "interior": model.interior and write_interior(model.interior),
    }


def read_propagation(stored: Stored) -> PropagationModel:
    require_tag(stored, "propagation/1")
    return PropagationModel(
        projection=stored["projection"] and read_projection(stored["projection"]),
        rounding=stored["rounding"],
        landmarks=stored["landmarks"],
        labels=LandmarkLabels(labels=stored["labels"], support=stored["support"]),
        unit=stored["unit"],
        neighbors=stored["neighbours"],
        interior=read_interior(stored.get("interior")),
    )
