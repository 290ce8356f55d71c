"""What a fit of the shape method leaves for prediction."""

from shoal.engine.records import record
from shoal.methods.landmark.refined import GraphModel
from shoal.methods.shape.features import FormView, TimingView
from shoal.methods.shape.sizes import SizeView


@record
class Views:
    """How a curve is described."""

    timing: TimingView | None
    form: FormView | None
    size: SizeView | None
    shortening: int  # How many points of a curve are averaged into one.
    grid: int  # Descriptions of shape are rounded to multiples of its inverse.


@record
class ShapeModel:
    views: Views
    graph: GraphModel
