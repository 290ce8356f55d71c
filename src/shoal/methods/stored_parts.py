"""The stored form of the parts that several methods' models share. Every key is part of the database's format."""

from shoal.methods.tags import Readers, Stored, read_by_tag, require_tag
from shoal.numerics.neighbours.nearest import LandmarkIndex, index_landmarks, index_shortlists, shortlists_of
from shoal.numerics.prepare.auto_scaling import AutoScaling
from shoal.numerics.prepare.projection import Projection
from shoal.numerics.prepare.scaling import Scaling
from shoal.numerics.prepare.table import TableScaling, UnitLength


def write_scaling(scaling: TableScaling) -> Stored:
    rule = scaling.rule
    if isinstance(rule, AutoScaling):
        stored = _write_automatic(rule)
    else:
        stored = _write_linear(rule) if isinstance(rule, Scaling) else {"tag": "unit-length/1"}
    return {"tag": "table/1", "rule": stored, "donors": scaling.donors}


def read_scaling(stored: Stored) -> TableScaling:
    require_tag(stored, "table/1")
    readers: Readers[AutoScaling | Scaling | UnitLength] = {
        "auto-scaling/1": _read_automatic,
        "scaling/1": _read_linear,
        "unit-length/1": lambda _: UnitLength(),
    }
    return TableScaling(read_by_tag(stored["rule"], readers), stored["donors"])


def _write_automatic(scaling: AutoScaling) -> Stored:
    return {
        "tag": "auto-scaling/1",
        "kept": scaling.kept,
        "softening": scaling.softening,
        "centre": scaling.centre,
        "factor": scaling.factor,
        "knee": scaling.knee,
    }


def _read_automatic(stored: Stored) -> AutoScaling:
    return AutoScaling(
        kept=stored["kept"],
        softening=stored["softening"],
        centre=stored["centre"],
        factor=stored["factor"],
        knee=stored["knee"],
    )


def _write_linear(scaling: Scaling) -> Stored:
    return {
        "tag": "scaling/1",
        "kept": scaling.kept,
        "centre": scaling.centre,
        "factor": scaling.factor,
        "standard": scaling.standard,
        "geographic": scaling.geographic,
        "plane_centre": scaling.plane_centre,
        "limit": scaling.limit,
    }


def _read_linear(stored: Stored) -> Scaling:
    return Scaling(
        kept=stored["kept"],
        centre=stored["centre"],
        factor=stored["factor"],
        standard=stored["standard"],
        geographic=stored["geographic"],
        plane_centre=stored["plane_centre"],
        limit=stored["limit"],
    )


def write_projection(projection: Projection) -> Stored:
    return {
        "tag": "projection/1",
        "centre": projection.centre,
        "unit": projection.unit,
        "axes": projection.axes,
        "usual_residual": projection.usual_residual,
        "rounding_share": projection.rounding_share,
    }


def read_projection(stored: Stored) -> Projection:
    require_tag(stored, "projection/1")
    return Projection(
        centre=stored["centre"],
        unit=stored["unit"],
        axes=stored["axes"],
        usual_residual=stored["usual_residual"],
        rounding_share=stored["rounding_share"],
    )


def write_landmarks(index: LandmarkIndex) -> Stored:
    """An exact index is rebuilt on reading. A narrowed one's shortlists decide some labels, so they are kept."""
    offered = shortlists_of(index)
    shortlists = None if offered.all() else {"middle": index.middle, "centres": index.anchors, "offered": offered}
    return {"tag": "landmarks/1", "points": index.landmarks, "unit": index.unit, "shortlists": shortlists}


def read_landmarks(stored: Stored) -> LandmarkIndex:
    require_tag(stored, "landmarks/1")
    points, unit, shortlists = stored["points"], stored["unit"], stored["shortlists"]
    if shortlists is None:
        return index_landmarks(points, unit=unit)
    return index_shortlists(
        points, shortlists["centres"], shortlists["offered"], middle=shortlists["middle"], unit=unit
    )
