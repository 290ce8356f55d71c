"""The methods as scikit-learn estimators. Kept apart, since importing scikit-learn would slow every command."""

from shoal.estimators.curves import CurveEstimator
from shoal.estimators.points import PointEstimator
from shoal.estimators.sequences import SequenceEstimator
from shoal.methods.data_field.method import DataFieldMethod
from shoal.methods.data_field.model import AnyFieldModel
from shoal.methods.inner_product.method import InnerProductMethod
from shoal.methods.inner_product.model import InnerProductModel
from shoal.methods.landmark.method import LandmarkMethod
from shoal.methods.landmark.model import AnyLandmarkModel
from shoal.methods.ordered_fcm.method import OrderedFcmMethod
from shoal.methods.ordered_fcm.model import AnyPhaseModel
from shoal.methods.propagation.method import PropagationMethod
from shoal.methods.propagation.model import PropagationModel
from shoal.methods.shape.method import ShapeMethod
from shoal.methods.shape.model import ShapeModel


class ShapeClustering(ShapeMethod, CurveEstimator[ShapeModel]):
    __doc__ = ShapeMethod.__doc__


class InnerProductClustering(InnerProductMethod, CurveEstimator[InnerProductModel]):
    __doc__ = InnerProductMethod.__doc__


class LandmarkSpectralClustering(LandmarkMethod, PointEstimator[AnyLandmarkModel]):
    __doc__ = LandmarkMethod.__doc__


class PropagationSpectralClustering(PropagationMethod, PointEstimator[PropagationModel]):
    __doc__ = PropagationMethod.__doc__


class DataFieldClustering(DataFieldMethod, PointEstimator[AnyFieldModel]):
    __doc__ = DataFieldMethod.__doc__


class OrderedFuzzyCMeans(OrderedFcmMethod, SequenceEstimator[AnyPhaseModel]):
    __doc__ = OrderedFcmMethod.__doc__
