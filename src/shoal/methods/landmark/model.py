"""What a fit of the landmark method leaves for prediction."""

from shoal.engine.records import record
from shoal.methods.landmark.patent import PatentLandmarkModel
from shoal.methods.landmark.refined import GraphModel
from shoal.numerics.prepare.projection import Projection


@record
class LandmarkModel:
    projection: Projection | None
    graph: GraphModel


AnyLandmarkModel = LandmarkModel | PatentLandmarkModel
