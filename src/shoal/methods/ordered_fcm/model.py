"""What a fit of ordered fuzzy c-means leaves for prediction."""

from shoal.methods.ordered_fcm.patent import PatentModel
from shoal.methods.ordered_fcm.refined import PhaseModel

AnyPhaseModel = PhaseModel | PatentModel
