"""The stored form of a job's model, and of a waiting fit's probe. Every key is part of the database's format."""

from shoal.kinds.job_model import JobModel, Probe, Start, UsualSegments, build_method
from shoal.kinds.vitals import IdLevels, Vitals
from shoal.methods.registry import METHODS
from shoal.methods.stored_parts import read_scaling, write_scaling
from shoal.methods.tags import Stored, require_tag, unknown_model
from shoal.schemas.recipe import Recipe

# In the order of the records' fields.
_VITALS = ("items", "ids", "rejected", "novel", "interval", "counts", "shares", "level", "spread", "variety", "profile")
_ID_LEVELS = ("hashes", "centre", "reach")


def write_job_model(model: JobModel) -> Stored:
    return {
        "tag": "job/1",
        "kind": model.kind,
        "method": model.method,
        "method_named": model.method_named,
        "params": model.params,
        "options": model.options,
        "recipe": model.recipe.stored(),
        "columns": model.columns,
        "scaling": model.scaling and write_scaling(model.scaling),
        "fitted": build_method(model.kind, model.method, {}).write_model(model.fitted),
        "shares": model.shares,
        "usual_misfit": model.usual_misfit,
        "start": model.start and {"digest": model.start.digest, "labels": model.start.labels},
        "usual_segments": model.usual_segments and _write_usual(model.usual_segments),
        "vitals": model.vitals and dict(zip(_VITALS, vars(model.vitals).values(), strict=True)),
        "id_levels": model.id_levels and dict(zip(_ID_LEVELS, vars(model.id_levels).values(), strict=True)),
    }


def read_job_model(stored: Stored) -> JobModel:
    require_tag(stored, "job/1")
    if stored["method"] not in METHODS:
        raise unknown_model(stored["method"])
    return JobModel(
        kind=stored["kind"],
        method=stored["method"],
        method_named=stored["method_named"],
        params=stored["params"],
        options=stored["options"],
        recipe=Recipe.from_stored(stored["recipe"]),
        columns=stored["columns"],
        scaling=stored["scaling"] and read_scaling(stored["scaling"]),
        fitted=build_method(stored["kind"], stored["method"], {}).read_model(stored["fitted"]),
        shares=stored["shares"],
        usual_misfit=stored["usual_misfit"],
        start=stored["start"] and Start(stored["start"]["digest"], stored["start"]["labels"]),
        usual_segments=stored["usual_segments"] and _read_usual(stored["usual_segments"]),
        vitals=stored["vitals"] and Vitals(*(stored["vitals"][key] for key in _VITALS)),
        id_levels=stored["id_levels"] and IdLevels(*(stored["id_levels"][key] for key in _ID_LEVELS)),
    )


def _write_usual(usual: UsualSegments) -> Stored:
    return {"labels": usual.labels, "centre": usual.centre, "scale": usual.scale, "spread": usual.spread}


def _read_usual(stored: Stored) -> UsualSegments:
    return UsualSegments(stored["labels"], stored["centre"], stored["scale"], stored["spread"])


def write_fit(model: JobModel, probe: Probe) -> Stored:
    """A fit as it waits to be loaded."""
    stored_probe = {"values": probe.values, "labels": probe.labels, "offsets": probe.offsets}
    return {"model": write_job_model(model), "probe": stored_probe}


def read_probe(stored: Stored) -> Probe:
    return Probe(values=stored["values"], labels=stored["labels"], offsets=stored["offsets"])
