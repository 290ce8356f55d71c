"""What a fit of the shape method leaves for prediction."""

from shoal.engine.records import record
from shoal.methods.landmark.refined import GraphModel
from shoal.methods.shape.features import FormView, TimingView


@record
class ShapeModel:
    timing: TimingView | None
    form: FormView | None
    graph: GraphModel
    shortening: int  # How many points of a curve are averaged into one.
    grid: int  # Descriptions are rounded to multiples of its inverse.
