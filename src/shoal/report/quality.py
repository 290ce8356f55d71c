"""The quality scores, each with a plain reading."""

from typing import NamedTuple

import numpy as np

from shoal.report.run import Run

# Rules of thumb. A score earns the first word whose floor it reaches.
FLOORS = {
    "silhouette": (0.5, 0.25),
    "neighbour_agreement": (0.97, 0.85),
    "explained_variance": (0.6, 0.3),
    "mean_confidence": (0.75, 0.45),
}
CLEAR_SHIFT = 0.75  # At 1, the middle 80% of one phase's values just misses that of the next.
GRADES = ("high", "middling", "low")
MEANINGS = {
    "silhouette": (
        "Silhouette",
        "How much nearer a {item} is to its own {cluster} than to the next, from -1 to 1. It favours round "
        "{cluster}s, and is low for long or curved ones even when they are right: there, go by neighbour "
        "agreement.",
    ),
    "neighbour_agreement": (
        "Neighbour agreement",
        "The share of a {item}'s nearest neighbours that are in its own {cluster}. It is near 1 when few "
        "{item}s lie on a border, whatever the {cluster}s' form.",
    ),
    "explained_variance": (
        "Explained variance",
        "The share of the values' variation that the {cluster}s' averages account for. Spikes lower it.",
    ),
    "mean_confidence": (
        "Mean confidence",
        "How clearly the method preferred each {item}'s {cluster} to the next best, from 0, a toss-up, to 1.",
    ),
}


class Score(NamedTuple):
    name: str
    value: float
    grade: str
    meaning: str


class Quality(NamedTuple):
    verdict: str
    scores: list[Score]


def _phase_verdict(run: Run) -> str:
    """Goes by percentiles, since a few spikes can hold most of a signal's variance."""
    low, high = run.profiles.low[..., 0], run.profiles.high[..., 0]
    middle, reach = (low + high) / 2, (high - low) / 2
    if run.cluster_noun == "state":
        return "Segments that are alike share a state, wherever they recur."
    clear = (np.abs(np.diff(middle, axis=0)) > CLEAR_SHIFT * (reach[1:] + reach[:-1])).any(axis=1)
    if clear.all():
        return "Each phase differs clearly in level from the one before."
    if clear.any():
        return (
            f"The level shifts clearly at {clear.sum()} of the {len(clear)} changes of phase. Elsewhere the "
            "change is small, gradual, or one of spread or pattern."
        )
    return "The phases differ little in level. Their spread or pattern may differ: see the signal."


def _cluster_verdict(scores: dict[str, Score]) -> str:
    grades = {name: score.grade for name, score in scores.items()}
    silhouette, agreement = grades.get("silhouette"), grades.get("neighbour_agreement")
    if silhouette is None or agreement is None:
        return "Too few items were sampled to score how well the clusters are separated."
    if agreement == "high" and silhouette == "high":
        return "The clusters are compact and well separated."
    if agreement == "high":
        return "The clusters hardly mix, though they are not all compact and far apart."
    if silhouette == "high":
        return "The clusters are compact, but touch at their edges."
    if silhouette == "middling" or agreement == "middling":
        return "The clusters shade into each other: read them as types along a range, not as separate groups."
    return "The clusters overlap heavily. The data may have no clear groups, or another method may suit it."


def judge_quality(run: Run) -> Quality:
    said = dict(zip(run.note_topics, run.notes, strict=False)).get("verdict")  # By the chooser, if it was asked.
    if len(run.clusters) < 2:
        return Quality(said or f"Without a second {run.cluster_noun}, there is no separation to score.", [])
    scores = {}
    for name, (title, meaning) in MEANINGS.items():
        # Curves are grouped by shape, so the variance of their raw values would mislead.
        if name in run.metrics and (name, run.kind) != ("explained_variance", "curves"):
            value = run.metrics[name][None]
            grade = GRADES[sum(round(value, 2) < floor for floor in FLOORS[name])]
            scores[name] = Score(title, value, grade, meaning.format(item=run.item_noun, cluster=run.cluster_noun))
    verdict = _phase_verdict(run) if run.kind == "segment" else said or _cluster_verdict(scores)
    return Quality(verdict, list(scores.values()))
