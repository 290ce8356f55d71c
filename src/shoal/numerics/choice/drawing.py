"""The steps that draw the panel from a method's sample, and find the hills that its rows lie on."""

from dataclasses import replace

import numpy as np

from shoal.engine.blocks import Rows, split_rows
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads, slices
from shoal.numerics.choice.panel import NEIGHBOURS, PANEL_ROWS, Panel, build_panel, drawn_in, nearest_rows
from shoal.numerics.density.hills import DensitySurvey, survey_density
from shoal.numerics.neighbours.landmarks import add_to_sample
from shoal.numerics.neighbours.nearest import LANES, Nearest, find_nearest, index_landmarks
from shoal.numerics.neighbours.small_groups import MIN_GROUP
from shoal.numerics.prepare.dither import dither_rows, find_rounding
from shoal.numerics.sampling import Sample

FAINT_TRUST = 0.02  # Valleys that count for less are not worth a survey of more rows than the panel's.


def sample_panel(sample: Sample, groups: list[np.ndarray]) -> Sample:
    """The sample's first rows, and enough of each small group to show it as one."""
    head = Sample(sample.values[:PANEL_ROWS], sample.weights[:PANEL_ROWS], sample.complete)
    return add_to_sample(head, [group[: 2 * MIN_GROUP] for group in groups]) if groups else head


def _as_surveyed(rows: np.ndarray, survey: DensitySurvey) -> np.ndarray:
    return rows if survey.rounding is None else dither_rows(Rows(rows), survey.rounding).values


def nearest_surveyed(rows: np.ndarray, survey: DensitySurvey) -> Nearest:
    return find_nearest(_as_surveyed(rows, survey), survey.index, 1)


def mark_hills(panel: Panel, survey: DensitySurvey) -> Panel:
    if survey.rounding is not None:  # Or a cut between two codes would part no neighbours.
        neighbours = nearest_rows(drawn_in(_as_surveyed(panel.rows, survey))).indices[:, 1:]
        panel = replace(panel, neighbours=neighbours.copy())
    hills = np.where(survey.hills.noise, -1, survey.hills.labels)
    return replace(panel, hills=hills[nearest_surveyed(panel.rows, survey).indices[:, 0]])


def find_closer_neighbours(panel: Panel, sample: Sample) -> Panel:
    """Seek the neighbours in the whole sample, where far fewer of them lie across a narrow gap."""
    judged = len(panel.rows)
    pool = add_to_sample(Sample(panel.rows, np.ones(judged), complete=False), [sample.values])
    steps = find_rounding(pool, codes_too=True)
    moved = pool.values if steps is None else dither_rows(Rows(pool.values), steps).values
    index = index_landmarks(moved, few_rows=True)
    found = in_threads(lambda part: find_nearest(moved[part], index, 1 + NEIGHBOURS), slices(judged, 4 * LANES))
    neighbours = np.concatenate([nearest.indices[:, 1:] for nearest in found])
    needed = np.union1d(np.arange(judged), neighbours)
    return replace(
        panel, rows=pool.values[needed], neighbours=np.searchsorted(needed, neighbours), crowding=len(moved) / judged
    )


def draw_panel(
    sample: Sample, groups: list[np.ndarray], run: Runner, *, counts: range, seed: int, varied: bool = False
) -> tuple[Panel, DensitySurvey]:
    """`sample` holds the rows of the small `groups` too."""
    chosen = run(sample_panel, sample, groups)
    panel = run(build_panel, chosen.values, varied=varied)
    surveyed = sample if panel.valley_trust > FAINT_TRUST else chosen
    points = split_rows(surveyed.values, surveyed.weights)
    # Every flag is a perfect gap, which says nothing about the groups.
    survey, _ = survey_density(points, run, counts=counts, seed=seed, dither_codes=True)
    return run(mark_hills, panel, survey), survey
