"""What a fit of the propagation method leaves for prediction, in either variant."""

import numpy as np

from shoal.engine.records import record
from shoal.methods.interior import Interior
from shoal.methods.propagation.labels import LandmarkLabels
from shoal.numerics.prepare.projection import Projection


@record
class PropagationModel:
    projection: Projection | None
    rounding: np.ndarray | None
    landmarks: np.ndarray
    labels: LandmarkLabels
    unit: float  # Of the misfit,
    neighbors: int  # which is the way to the last of this many landmarks.
    interior: Interior | None = None
