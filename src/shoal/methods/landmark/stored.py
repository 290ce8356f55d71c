"""The stored form of the landmark method's models. Every key is part of the database's format."""

from shoal.methods.interior import read_interior, write_interior
from shoal.methods.landmark.model import AnyLandmarkModel, LandmarkModel
from shoal.methods.landmark.patent import PatentLandmarkModel
from shoal.methods.landmark.refined import GraphModel
from shoal.methods.landmark.slices import Slices
from shoal.methods.stored_parts import read_landmarks, read_projection, write_landmarks, write_projection
from shoal.methods.tags import Readers, Stored, read_by_tag, require_tag
from shoal.numerics.graph.affinity import BandwidthRule
from shoal.numerics.graph.cuts import Grouping


def write_landmark(model: AnyLandmarkModel) -> Stored:
    return _write_patent(model) if isinstance(model, PatentLandmarkModel) else _write_refined(model)


def read_landmark(stored: Stored) -> AnyLandmarkModel:
    readers: Readers[AnyLandmarkModel] = {"landmark/1": _read_refined, "landmark-patent/1": _read_patent}
    return read_by_tag(stored, readers)


def write_graph(graph: GraphModel) -> Stored:
    return {
        "tag": "landmark-graph/1",
        "landmarks": write_landmarks(graph.index),
        "neighbours": graph.neighbors,
        "labels": graph.grouping.labels,
        "purity": graph.grouping.purity,
        "bandwidth_factor": graph.bandwidth.factor,
        "bandwidth_cap": graph.bandwidth.cap,
        "bandwidth_tie": graph.bandwidth.tie,
        "close": graph.close,
        "slices": graph.slices and _write_slices(graph.slices),
        "interior": graph.interior and write_interior(graph.interior),
    }


def read_graph(stored: Stored) -> GraphModel:
    require_tag(stored, "landmark-graph/1")
    return GraphModel(
        index=read_landmarks(stored["landmarks"]),
        neighbors=stored["neighbours"],
        grouping=Grouping(labels=stored["labels"], purity=stored["purity"]),
        bandwidth=BandwidthRule(
            factor=stored["bandwidth_factor"], cap=stored["bandwidth_cap"], tie=stored["bandwidth_tie"]
        ),
        close=stored["close"],
        slices=stored["slices"] and _read_slices(stored["slices"]),
        interior=read_interior(stored.get("interior")),
    )


def _write_slices(slices: Slices) -> Stored:
    return {"centres": write_landmarks(slices.centres), "cluster": slices.cluster, "first_label": slices.first_label}


def _read_slices(stored: Stored) -> Slices:
    return Slices(
        centres=read_landmarks(stored["centres"]), cluster=stored["cluster"], first_label=stored["first_label"]
    )


def _write_refined(model: LandmarkModel) -> Stored:
    return {
        "tag": "landmark/1",
        "projection": model.projection and write_projection(model.projection),
        "graph": write_graph(model.graph),
    }


def _read_refined(stored: Stored) -> LandmarkModel:
    return LandmarkModel(
        projection=stored["projection"] and read_projection(stored["projection"]),
        graph=read_graph(stored["graph"]),
    )


def _write_patent(model: PatentLandmarkModel) -> Stored:
    return {
        "tag": "landmark-patent/1",
        "landmarks": write_landmarks(model.index),
        "neighbours": model.neighbors,
        "bandwidth": model.bandwidth,
        "basis": model.basis,
        "centres": model.centres,
    }


def _read_patent(stored: Stored) -> PatentLandmarkModel:
    return PatentLandmarkModel(
        index=read_landmarks(stored["landmarks"]),
        neighbors=stored["neighbours"],
        bandwidth=stored["bandwidth"],
        basis=stored["basis"],
        centres=stored["centres"],
    )
