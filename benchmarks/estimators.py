"""The estimator of each `--method` name."""

from typing import Any

import shoal
from shoal.methods.registry import METHODS


def estimator_for(method: str, **params: Any) -> Any:
    exported = (getattr(shoal, name) for name in shoal.__all__)
    return next(found for found in exported if issubclass(found, METHODS[method].load()))(**params)
