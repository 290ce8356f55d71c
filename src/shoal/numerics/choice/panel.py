"""The sample on which every proposed partition is scored."""

from dataclasses import replace

import numpy as np

from shoal.engine.records import record
from shoal.numerics.density.potential import STEPS_PER_UNIT, intrinsic_dimension
from shoal.numerics.neighbours.nearest import Nearest, find_nearest, index_landmarks
from shoal.numerics.offsets import offsets_from, typical_extent

PANEL_ROWS = 2000
NEIGHBOURS = 10
RESOLUTION, VARIED_RESOLUTION = 0.3, 0.7  # Of the modularity. A higher one gives finer slices of a continuum.
OUTLYING = 3.0  # Times the distance from the middle that holds all but one row in a hundred.
# On a full panel, valleys count half in this many dimensions, and next to nothing in two more. The rows that it
# takes to see a valley grow as a power of the dimension, so for fewer rows it is lower.
HALF_TRUST_DIMENSION, TRUST_DECAY = 3.2, 8


@record
class Panel:
    rows: np.ndarray  # (m, d) as the method sees them: the n that are judged, then any further neighbours of theirs
    points: np.ndarray  # (n, d) float32: the judged rows near the origin, with outliers drawn in
    neighbours: np.ndarray  # (n, k) each judged row's nearest others
    hills: np.ndarray  # (n,) the hill of the density that each row lies on, or -1
    valley_trust: float  # From 0 to 1.
    cloud_columns: int  # Of the even cloud that stands for no structure.
    resolution: float
    crowding: float = 1.0  # How many times more rows than n the neighbours were sought among.
    earlier: np.ndarray | None = None  # In a refit, the live model's labels of the last rows: -1 if new to it.

    @property
    def hill_count(self) -> int:
        return len(np.unique(self.hills[self.hills >= 0]))

    @property
    def earlier_count(self) -> int:
        return 0 if self.earlier is None else int(self.earlier.max()) + 1

    @property
    def labelled_earlier(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.earlier is not None
        return self.rows[-len(self.earlier) :], self.earlier

    def with_earlier(self, rows: np.ndarray, labels: np.ndarray) -> "Panel":
        if not (labels >= 0).any():
            return self
        dense = np.unique(np.append(labels, -1), return_inverse=True)[1][:-1] - 1
        return replace(self, rows=np.vstack([self.rows, rows]), earlier=dense)


def nearest_rows(points: np.ndarray) -> Nearest:
    """Each row itself and then its nearest others: fewer of them in a small table, whose clusters are small too."""
    return find_nearest(points, index_landmarks(points), 1 + int(np.clip(len(points) // 10, 2, NEIGHBOURS)))


def drawn_in(rows: np.ndarray) -> np.ndarray:
    """(n, d) float32 offsets from the middle, in which no outlier can swamp a mean distance."""
    offsets, lengths = offsets_from(rows, *typical_extent(rows))
    limit = max(OUTLYING * float(np.quantile(lengths, 0.99, method="lower")), 1.0)
    return offsets * (limit / np.maximum(lengths, limit))[:, None]


def _varying_columns(points: np.ndarray) -> int:
    """The participation ratio of the columns' variances: those that hardly vary do not count."""
    variances = points.var(axis=0, dtype=np.float64) + 1e-30
    return round(float(variances.sum() ** 2 / (variances @ variances)))


def build_panel(rows: np.ndarray, *, varied: bool = False) -> Panel:
    """With every row on one hill, until the density has been surveyed.

    Curves that are `varied` by more than noise deserve a handful of typical shapes. For them, to lie along a few
    columns is structure too, and two slices are too few.
    """
    nearest = nearest_rows(rows)
    dimension = intrinsic_dimension(nearest.distances.astype(np.float64) * STEPS_PER_UNIT, rows.shape[1])
    half_trust = HALF_TRUST_DIMENSION * np.log(len(rows) + 1) / np.log(PANEL_ROWS)
    trust = float(1 / (1 + (dimension / half_trust) ** TRUST_DECAY))
    points, hills = drawn_in(rows), np.zeros(len(rows), np.int64)
    cloud_columns, resolution = (rows.shape[1], VARIED_RESOLUTION) if varied else (_varying_columns(points), RESOLUTION)
    return Panel(rows, points, nearest.indices[:, 1:].copy(), hills, trust, cloud_columns, resolution)
