"""What a fit of ordered fuzzy c-means leaves for prediction."""

from typing import Literal

import numpy as np

from shoal.engine.records import record
from shoal.methods.ordered_fcm.cells import CellRule
from shoal.methods.ordered_fcm.exemplars import Exemplars
from shoal.methods.ordered_fcm.patent import PatentModel
from shoal.methods.ordered_fcm.phases import PhaseParameters
from shoal.methods.ordered_fcm.readings import Calibration


@record
class PhaseModel:
    calibration: Calibration
    # Phases come in a "fixed" order, and states in any. "episodes" are too many to keep, so each input is split anew.
    order: Literal["fixed", "any", "episodes"]
    phases: PhaseParameters  # Of each piece.
    owners: np.ndarray  # Each piece's phase.
    labels: np.ndarray  # Each phase's label.
    exemplars: Exemplars | None  # None when phases are told by level, slope and spread.
    cells: CellRule
    fuzzifier: float
    shortest: int
    change_cost: float  # In a fixed order, of leaving a phase out. Otherwise of a boundary.

    @property
    def count(self) -> int:
        return len(self.labels)

    @property
    def columns(self) -> int:
        return len(self.calibration.scale)


AnyPhaseModel = PhaseModel | PatentModel
