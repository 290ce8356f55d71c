"""The methods as scikit-learn estimators. Kept apart, since importing scikit-learn would slow every command."""

from shoal.estimators.curves import CurveEstimator
from shoal.estimators.points import PointEstimator
from shoal.estimators.sequences import SequenceEstimator
from shoal.methods.data_field.method import DataFieldMethod
from shoal.methods.inner_product.method import InnerProductMethod
from shoal.methods.landmark.method import LandmarkMethod
from shoal.methods.ordered_fcm.method import OrderedFcmMethod
from shoal.methods.propagation.method import PropagationMethod
from shoal.methods.shape.method import ShapeMethod


class ShapeClustering(ShapeMethod, CurveEstimator):
    __doc__ = ShapeMethod.__doc__


class InnerProductClustering(InnerProductMethod, CurveEstimator):
    __doc__ = InnerProductMethod.__doc__


class LandmarkSpectralClustering(LandmarkMethod, PointEstimator):
    __doc__ = LandmarkMethod.__doc__


class PropagationSpectralClustering(PropagationMethod, PointEstimator):
    __doc__ = PropagationMethod.__doc__


class DataFieldClustering(DataFieldMethod, PointEstimator):
    __doc__ = DataFieldMethod.__doc__


class OrderedFuzzyCMeans(OrderedFcmMethod, SequenceEstimator):
    __doc__ = OrderedFcmMethod.__doc__
