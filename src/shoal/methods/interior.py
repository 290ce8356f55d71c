"""Gives a row that is deep inside a cluster the verdict of its ball, without the search among the landmarks."""

from collections.abc import Callable

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.methods.results import Assignment
from shoal.methods.tags import Stored, require_tag
from shoal.numerics.neighbours.cover import LEAST_ROWS, Cover, Located, locate

DOUBT = 0.05  # A row whose confidence differs by more from its ball's is near a border.
CLEARANCE = 1.02  # An inner row is this much farther from other clusters than any sampled row near a border.


@record
class Interior:
    """Each array has an entry for each ball."""

    cover: Cover
    labels: np.ndarray
    confidence: np.ndarray
    depths: np.ndarray  # An inner row's distance from the centre is below this share of that from a rival's.
    misfit: np.ndarray  # (3, k): its misfit at the centre, the rise with distance, and the most.


def _depth(found: Located) -> np.ndarray:
    return found.distances / np.maximum(found.rivals, np.float32(1e-30))


def learn_interior(sample: np.ndarray, verdicts: Assignment, cover: Cover) -> Interior:
    """From the search's `verdicts` on the sample. A line maps distances onto misfits of the same mean and spread."""
    balls, count = locate(sample, cover).balls, len(cover.radii)
    members = [np.flatnonzero(balls == ball) for ball in range(count)]
    labels = np.array([np.bincount(verdicts.labels[own], minlength=1).argmax() for own in members], np.int32)
    found = locate(sample, cover, labels)
    depth, held = _depth(found), found.distances <= cover.radii[balls]
    confidence, depths, misfit = (
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros((3, count), np.float32),
    )
    for ball, own in enumerate(members):
        if len(own := own[held[own]]) < LEAST_ROWS:
            continue
        confidence[ball] = np.median(verdicts.confidence[own])
        is_border = (verdicts.labels[own] != labels[ball]) | (
            np.abs(verdicts.confidence[own] - confidence[ball]) > DOUBT
        )
        limit = min(depth[own[is_border]].min(initial=1) / CLEARANCE, depth[own].max() + np.float32(1e-6))
        if len(own := own[depth[own] < limit]) >= LEAST_ROWS:
            distances, misfits = found.distances[own].astype(np.float64), verdicts.misfit[own].astype(np.float64)
            rise = misfits.std() / max(distances.std(), 1e-6)
            depths[ball], misfit[:, ball] = limit, [misfits.mean() - rise * distances.mean(), rise, misfits.max()]
    return Interior(cover, labels, confidence, depths, misfit)


def label_by_interior(block: Rows, interior: Interior | None, search: Callable[[Rows], Assignment]) -> Assignment:
    """`search` labels the other rows."""
    if interior is None:
        return search(block)
    found = locate(block.values, interior.cover, interior.labels)
    balls = found.balls.astype(np.intp)
    start, rise, most = (own.take(balls) for own in interior.misfit)
    misfit = np.minimum(np.maximum(start + rise * np.minimum(found.distances, interior.cover.radii.max()), 0), most)
    verdicts = Assignment(interior.labels.take(balls), interior.confidence.take(balls), misfit)
    is_outer = (found.distances > interior.cover.radii.take(balls)) | (_depth(found) >= interior.depths.take(balls))
    if len(outer := np.flatnonzero(is_outer)):
        for own, searched in zip(
            vars(verdicts).values(), vars(search(Rows(block.values[outer]))).values(), strict=True
        ):
            own[outer] = searched
    return verdicts


def write_interior(interior: Interior) -> Stored:
    cover = interior.cover
    return {
        "tag": "interior/1",
        "middle": cover.middle,
        "unit": cover.unit,
        "centres": cover.centres,
        "radii": cover.radii,
        "labels": interior.labels,
        "confidence": interior.confidence,
        "depths": interior.depths,
        "misfit": interior.misfit,
    }


def read_interior(stored: Stored | None) -> Interior | None:
    if stored is None:
        return None
    require_tag(stored, "interior/1")
    cover = Cover(middle=stored["middle"], unit=stored["unit"], centres=stored["centres"], radii=stored["radii"])
    return Interior(cover, stored["labels"], stored["confidence"], stored["depths"], stored["misfit"])
