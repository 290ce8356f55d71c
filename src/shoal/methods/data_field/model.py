"""What a fit of the data-field method leaves for prediction."""

import numpy as np

from shoal.engine.records import record
from shoal.methods.data_field.patent import BoxModel
from shoal.methods.data_field.refined import LabelledCells
from shoal.numerics.spots.discs import Discs


@record
class FieldModel:
    rounding: np.ndarray | None
    cells: LabelledCells


AnyFieldModel = FieldModel | BoxModel | Discs
