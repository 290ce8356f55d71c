"""What differs between the kinds of data, so that the steps around a method need not ask."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from shoal.engine.blocks import Blocks, Rows, split_rows
from shoal.engine.runner import Runner
from shoal.methods.results import Fit
from shoal.numerics.prepare.table import TableScaling


class Kind(ABC):
    """Each subclass is a record of what a fit settled about its rows, so a step can take one."""

    item_noun: ClassVar[str]
    cluster_noun: ClassVar[str] = "cluster"
    in_sequence: ClassVar[bool] = False  # Whether an item's verdict depends on its neighbours in time.
    has_shape: ClassVar[bool] = False  # Whether an item is drawn as a line, of which a few are enough.

    @property
    def geographic(self) -> bool:
        """Whether the first two columns are latitude and longitude."""
        return False

    def stored_scaling(self) -> TableScaling | None:
        return None

    def stored_options(self) -> dict[str, str]:
        """What `runs.options` says of the preparation."""
        return {}

    def to_rows(self, data: Blocks[Any], run: Runner) -> Blocks[Rows]:
        """The reader's blocks as rows of equal width, still in the user's units."""
        return data

    def from_probe(self, values: np.ndarray) -> Blocks[Any]:
        """Another fit's rows, as the reader would have given them."""
        return split_rows(values)

    @abstractmethod
    def predict(
        self, method: Any, fitted: Any, rows: Blocks[Rows], offsets: np.ndarray | None, run: Runner
    ) -> Fit[object]:
        """Label the result of `to_rows` with a method's model. `offsets` is where each sequence starts."""

    @abstractmethod
    def as_compared(self, sample: Rows) -> Rows | None:
        """Rows in the space where their distances score the clusters. None if there is no such space."""
