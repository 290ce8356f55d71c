"""What all estimators share."""

from typing import Generic, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from shoal.methods.results import Fit, Model

FLOATS = [np.float64, np.float32]


class Estimator(ClusterMixin, BaseEstimator, Generic[Model]):
    """After `fit`: `labels_`, `confidence_`, `n_clusters_`, `metrics_`, `notes_` and `model_`."""

    def _keep(self, fit: Fit[Model]) -> Self:
        self.model_ = fit.model
        self.labels_ = np.concatenate([block.labels for block in fit.assignments], dtype=np.int64)
        self.confidence_ = np.concatenate([block.confidence for block in fit.assignments])
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.metrics_, self.notes_ = fit.metrics, [note.text for note in fit.notes]
        return self
