"""`fit` and `predict` on an array or a list of curves."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, validate_data

from shoal.engine.blocks import Blocks, Curves, rows_per_block
from shoal.engine.runner import Runner
from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.estimators.base import FLOATS, Estimator, reading_numbers
from shoal.methods.curves import CurveMethod, CurveModel
from shoal.methods.points import NumberedModel
from shoal.methods.results import Assignment, Model
from shoal.numerics.prepare.resample import resample_blocks


def _is_ragged(curves: Any) -> bool:
    listed = isinstance(curves, list | tuple) or (getattr(curves, "dtype", None) == np.object_ and curves.ndim == 1)
    return listed and len(curves) > 0 and len({np.shape(curve) for curve in curves}) > 1


def end_to_end(arrays: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Arrays of any lengths as (samples, channels) values and their offsets."""
    parts = [np.asarray(array) for array in arrays]
    for index, part in enumerate(parts):
        if part.ndim == 0 or part.shape[1:] != parts[0].shape[1:]:
            raise InputError(f"{what} {index} has shape {part.shape}: all need a length and the same channels")
    joined = np.concatenate(parts)
    values = check_array(joined.reshape(len(joined), -1), dtype=FLOATS, order="C", ensure_all_finite=False)
    return values, np.cumsum([0, *map(len, parts)], dtype=np.int64)


def curve_blocks(estimator: Estimator[Model], curves: Any, *, reset: bool) -> Blocks[Curves]:
    if _is_ragged(curves):
        values, offsets = end_to_end(curves, "curve")
    else:
        rules = {"dtype": FLOATS, "order": "C", "allow_nd": True, "ensure_all_finite": False}
        if getattr(curves, "dtype", None) == np.object_ and curves.ndim == 1:
            curves = list(curves)
        # New curves may have another length, so only a fit records the width.
        array = (
            validate_data(estimator, curves, ensure_min_samples=2, ensure_min_features=2, **rules)
            if reset
            else check_array(curves, **rules)
        )
        values = array.reshape(array.shape[0] * array.shape[1], -1)
        offsets = np.arange(len(array) + 1, dtype=np.int64) * array.shape[1]
    count = len(offsets) - 1
    parts = slices(count, rows_per_block(values.size // count))
    blocks = [
        Curves(
            values[offsets[part.start] : offsets[part.stop]], offsets[part.start : part.stop + 1] - offsets[part.start]
        )
        for part in parts
    ]
    return Blocks(blocks, [part.stop - part.start for part in parts])


class CurveEstimator(CurveMethod[Model], Estimator[NumberedModel[CurveModel[Model]]]):
    def fit(self, X: Any, y: None = None) -> Self:
        """Cluster a 2-D or 3-D array, or a list of arrays, each (length,) or (length, channels).

        NaN at a curve's ends is padding; elsewhere it is a gap, and interpolated.
        """
        with reading_numbers(X, "curves"):
            run, curves = Runner(), curve_blocks(self, X, reset=True)
        resampled = resample_blocks(curves, run, length=self.checked().choose_length(curves))
        self._keep(self.fit_blocks(resampled, run), resampled)
        centres = self.cluster_centers_.reshape(self.n_clusters_, *resampled[0].values.shape[1:]).transpose(0, 2, 1)
        self.cluster_centers_ = centres[..., 0] if centres.shape[2] == 1 else centres
        return self

    def _assign(self, X: Any) -> Blocks[Assignment]:
        with reading_numbers(X, "curves"):
            run, curves, fitted = Runner(), curve_blocks(self, X, reset=False), self.model_.model
        if curves[0].values.shape[1] != fitted.channels:
            raise InputError(f"the curves have {curves[0].values.shape[1]} channels, and the model {fitted.channels}")
        return self.predict_blocks(self.model_, resample_blocks(curves, run, length=fitted.length), run)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
