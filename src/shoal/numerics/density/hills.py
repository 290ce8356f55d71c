"""Surveys the density at a sample of rows, the landmarks, and finds its hills."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.numerics.density.noise import mark_noise
from shoal.numerics.density.potential import NEIGHBOURS, STEPS_PER_UNIT, Field, Neighbours, find_centres, fit_field
from shoal.numerics.density.valleys import grow_clusters
from shoal.numerics.neighbours.landmarks import Placement, place_landmarks
from shoal.numerics.neighbours.nearest import LandmarkIndex, find_nearest
from shoal.numerics.offsets import FARTHEST
from shoal.numerics.prepare.dither import dither, find_rounding
from shoal.numerics.sampling import Sample, draw_sample

LANDMARKS = 8000  # The usual number.
MAX_LANDMARKS = 32_000  # For many clusters, or ones that touch.
MANY_CLUSTERS = 40  # More would leave each too few of the usual landmarks.
LANDMARK_CELLS = 200_000  # Wide rows get fewer landmarks: the model is stored, and every row meets them all.
SAMPLE_PER_LANDMARK = 4  # The other sampled rows show whether a small group is isolated.
ROW_NEIGHBOURS = 8  # A small, far group gets this many landmarks: enough to show as a hill.
TOUCHING_SHARE = 0.02  # Of the landmarks. With more on borders, hills touch.


@record
class Hills:
    """Sets of landmarks whose best paths to each other cross no valley in the density."""

    labels: np.ndarray  # (p,) counted from 0
    noise: np.ndarray  # (p,) bool
    touching: bool  # Whether more than a few landmarks lie on borders.


@record
class DensitySurvey:
    rounding: np.ndarray | None  # The steps by which rows were dithered.
    index: LandmarkIndex
    field: Field
    hills: Hills


def measure_distances(index: LandmarkIndex) -> Neighbours:
    nearest = find_nearest(index.landmarks, index, NEIGHBOURS + 1)
    # Landmarks that float32 cannot tell apart must still come first in their own lists.
    nearest.indices[:, 0] = np.arange(len(index.landmarks))
    return Neighbours(nearest.indices, nearest.distances.astype(np.float64) * STEPS_PER_UNIT)


def scale_neighbourhoods(near: Neighbours, index: LandmarkIndex, sample: Sample) -> Field:
    """Each landmark's bandwidth and density. The landmarks are the sample's first rows, then any added."""
    count = len(index.landmarks)
    weights = np.pad(sample.weights[:count], (0, max(count - len(sample.weights), 0)), "median")
    limit = FARTHEST * index.unit
    positions = (index.landmarks - index.middle).clip(-limit, limit) / index.unit * STEPS_PER_UNIT
    return fit_field(positions, near, weights, np.ones(count), np.zeros(count))


def find_hills(field: Field) -> Hills:
    hills = grow_clusters(field, find_centres(field))
    marked = mark_noise(field, hills)
    labels = np.unique(np.where(marked < 0, hills, marked), return_inverse=True)[1]
    on_border = (labels[field.neighbours] != labels[:, None]).any(axis=1) & (marked >= 0)
    return Hills(labels, marked < 0, bool(on_border.mean() > TOUCHING_SHARE))


def _needs_more_landmarks(hills: Hills, counts: range) -> bool:
    """Many clusters need them. So does counting several that touch, whose valleys a thin sample hides."""
    found = int(hills.labels.max()) + 1
    return max(found, counts.start) > MANY_CLUSTERS or (len(counts) > 1 and found > 2 and hills.touching)


def survey_density(
    points: Blocks[Rows], run: Runner, *, counts: range, seed: int, dither_codes: bool = False
) -> tuple[DensitySurvey, Placement]:
    """`counts` are the numbers of clusters that may be sought. The placement is of the dithered points."""
    width = points[0].values.shape[1]
    usual, most = (min(limit, LANDMARK_CELLS // width) for limit in (LANDMARKS, MAX_LANDMARKS))
    sample = draw_sample(points, run, size=SAMPLE_PER_LANDMARK * usual, seed=seed)
    rounding = run(find_rounding, sample, codes_too=dither_codes)
    points = dither(points, rounding, run)
    for landmarks in sorted({usual, most}):
        if rounding is not None or landmarks > usual:
            sample = draw_sample(points, run, size=SAMPLE_PER_LANDMARK * landmarks, seed=seed)
        placement = place_landmarks(points, sample, run, count=landmarks, neighbors=ROW_NEIGHBOURS, choice="random")
        index, sample = placement.landmarks, placement.sample
        field = run(scale_neighbourhoods, run(measure_distances, index), index, sample)
        hills = run(find_hills, field)
        if len(sample.values) <= landmarks or not _needs_more_landmarks(hills, counts):
            break
    return DensitySurvey(rounding, index, field, hills), placement
