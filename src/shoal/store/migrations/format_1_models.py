"""Turns a model of format 1, which named Shoal 0.1's classes and fields, into tagged plain values.

The numbers here are the constants that Shoal 0.1 predicted with. They never change, whatever the methods do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shoal.engine.codec import decode

Fields = dict[str, Any]

PLAIN_RECORDS = {"Box", "Continuum", "FilterBank", "Grid", "Grouping", "LabelledCells", "LandmarkLabels", "Probe"}


def _typical_extent(points: np.ndarray) -> float:
    """The unit of distance, which propagation worked out anew at each prediction."""
    some = points[:: 1 + len(points) // 64].astype(np.float64)
    extents = np.abs(some - np.median(some, axis=0)).max(axis=1)
    if not extents.any():
        return 1.0
    return max(float(np.quantile(extents[extents > 0], 0.5, method="lower")), 1e-300)


def _landmarks(old: Fields) -> Fields:
    offered = np.empty(old["order"].shape, bool)
    np.put_along_axis(offered, old["order"], np.isfinite(old["spans"]), axis=1)
    shortlists = None if offered.all() else {"middle": old["middle"], "centres": old["anchors"], "offered": offered}
    return {"tag": "landmarks/1", "points": old["landmarks"], "unit": old["unit"], "shortlists": shortlists}


def _landmark_graph(old: Fields) -> Fields:
    return {
        "tag": "landmark-graph/1",
        "landmarks": old["index"],
        "neighbours": old["neighbors"],
        **old["grouping"],
        "bandwidth_factor": 0.65,
        "bandwidth_cap": 1.5,
        "bandwidth_tie": 0.99,
        "close": 0.25,
        "slices": None,
    }


def _scaling(old: Fields) -> Fields:
    """Its one donor for blank cells is the mean row."""
    mean = np.zeros(len(old["kept"])) if old["standard"] else old["centre"]
    places = 0
    if old["geographic"]:
        places = 3 if old["plane_centre"] is None else 2
    donors = np.append(np.zeros(places), mean)[None]
    return {"tag": "table/1", "rule": {"tag": "scaling/1", **old, "limit": 1e8}, "donors": donors}


def _shape(old: Fields) -> Fields:
    shape = {"tag": "shape/1", "size": None, **old}
    if found := shape.pop("continuum"):
        slices = {"centres": found["shapes"], "cluster": found["cluster"], "first_label": found["first_label"]}
        shape["graph"] = shape["graph"] | {"slices": slices}
    return shape


def _landmark_patent(old: Fields) -> Fields:
    return {
        "tag": "landmark-patent/1",
        "landmarks": old["index"],
        "neighbours": old["neighbors"],
        "bandwidth": old["bandwidth"],
        "basis": old["basis"],
        "centres": old["centres"],
    }


def _propagation(old: Fields) -> Fields:
    # The labels and their support come in place of the record that held them.
    return {"tag": "propagation/1", **old, **old["labels"], "unit": _typical_extent(old["landmarks"]), "neighbours": 8}


def _data_field(old: Fields) -> Fields:
    cells = _without(old["cells"], "grid")
    return {"tag": "data-field/1", "rounding": old["rounding"], **old["cells"]["grid"], **cells, "outlier_ratio": 4.0}


def _form(old: Fields) -> Fields:
    return {**old["bank"], **_without(old, "bank"), "length_ratio": 2.0, "stray_ratio": 1.5, "stray_weight": 2.0}


def _curves(old: Fields) -> Fields:
    inner = old["model"]
    if isinstance(inner, np.ndarray):
        inner = {"tag": "inner-product-patent/1", "axes": inner}
    elif inner is not None and inner["tag"] == "shape/1":
        longest = max(2, min(4096, 32768 // old["channels"]))
        inner = {**inner, "shortening": -(-old["length"] // longest), "grid": 1024}
    return {"tag": "curves/1", **old, "model": inner}


def _phases(old: Fields) -> Fields:
    return {**old, "move_cost": 100.0 if old["memory"].size else 1e-3, "tail": 16.0, "usual": 2.0, "far": 100.0}


def _exemplars(old: Fields) -> Fields:
    views = [[8, "shape"], [16, "slopes"], [16, "shape"], [32, "values"], [64, "slopes"]]
    search = {"views": views, "probes": 1024, "widest": 1 << 62, "bins": 256, "tie": 1e-5}
    return {"window": old["lens"], **_without(old, "lens"), **search}


def _ordered_fcm(old: Fields) -> Fields:
    skip_cost = 4.0 if old["exemplars"] is None else -15
    return {
        "tag": "ordered-fcm/1",
        "columns": old["gauges"],
        "order": "fixed",
        "phases": old["phases"],
        "owners": np.arange(len(old["phases"]["means"])),
        "labels": np.arange(len(old["phases"]["means"])),
        "exemplars": old["exemplars"],
        "cells": {"count": old["cells"], "widest": 1 << 62, "jump": 7.0, "jumps_per_cell": 4},
        "fuzzifier": old["fuzzifier"],
        "shortest": old["shortest"],
        "change_cost": skip_cost if old["may_skip"] else 1e9,
    }


def _job(old: Fields) -> Fields:
    if old["kind"] == "curves":  # How they were normalised followed from the parameters.
        curves, params = old["fitted"]["model"], old["params"]
        curves["normalisation"] = params.get("normalize", "center-unit")
        curves["precise"] = old["method"] == "inner-product" and params["variant"] == "patent"
    return {
        "tag": "job/1",
        **dict.fromkeys(["start", "usual_segments", "vitals", "id_levels"]),
        **old,
        "recipe": {**old["recipe"], "slots": None},
    }


def _without(fields: Fields, unwanted: str) -> Fields:
    return {name: value for name, value in fields.items() if name != unwanted}


# By the record's name. Each is given its fields, in which records are already converted.
CONVERTERS: dict[str, Callable[[Fields], Fields]] = {
    "JobModel": _job,
    "Scaling": _scaling,
    "NumberedModel": lambda old: {"tag": "numbered/1", **old},
    "CurveModel": _curves,
    "Projection": lambda old: {"tag": "projection/1", **old, "rounding_share": 0.01},
    "LandmarkIndex": _landmarks,
    "GraphModel": _landmark_graph,
    "LandmarkModel": lambda old: {"tag": "landmark/1", **old},
    "PatentLandmarkModel": _landmark_patent,
    "PropagationModel": _propagation,
    "FieldModel": _data_field,
    "BoxModel": lambda old: {"tag": "data-field-patent/1", **old["box"], **_without(old, "box")},
    "Frame": lambda old: {**old, "limit": 1e8},
    "Representatives": lambda old: {"tag": "inner-product/1", **old},
    "TimingView": lambda old: {**old, "weight_beside_form": 0.2},
    "FormView": _form,
    "ShapeModel": _shape,
    "Gauges": lambda old: {**old, "stuck_repeats": 16, "spike": 4.0, "limit": 1e12},
    "Phases": _phases,
    "Lens": lambda old: {**old, "width": 64, "taps": 16, "most_gaps": 16, "limit": 100.0},
    "Exemplars": _exemplars,
    "PhaseModel": _ordered_fcm,
    "PatentModel": lambda old: {"tag": "ordered-fcm-patent/1", **old, "max_sweeps": 100, "tolerance": 1e-6},
}


def is_format_1(tree: Fields) -> bool:
    """Of a model's parsed JSON."""
    return "record" in tree


def convert_model(tree: Any, buffers: Sequence[Any]) -> Any:
    """The stored form of format 2, from the parsed JSON and the buffers of a model or of any part of one."""
    match tree:
        case {"record": name, "fields": members}:
            fields = {field: convert_model(member, buffers) for field, member in members.items()}
            return fields if name in PLAIN_RECORDS else CONVERTERS[name](fields)
    return decode(tree, buffers)


def convert_fits(tree: Any, buffers: Sequence[Any]) -> list[Fields]:
    """A waiting command's fits: for each run a model and a probe, or else its numbers."""
    return [{name: convert_model(part, buffers) for name, part in fit["dict"].items()} for fit in tree]
