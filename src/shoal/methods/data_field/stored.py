"""The stored form of the data-field method's models. Every key is part of the database's format."""

from shoal.methods.data_field.grid import Grid
from shoal.methods.data_field.model import AnyFieldModel, FieldModel
from shoal.methods.data_field.patent import Box, BoxModel
from shoal.methods.data_field.refined import LabelledCells
from shoal.methods.tags import Readers, Stored, read_by_tag
from shoal.numerics.spots.discs import Discs


def write_data_field(model: AnyFieldModel) -> Stored:
    if isinstance(model, Discs):
        return {
            "tag": "spots/1",
            "side": model.side,
            "centres": model.centres,
            "radii": model.radii,
            "labels": model.labels,
        }
    return _write_patent(model) if isinstance(model, BoxModel) else _write_refined(model)


def read_data_field(stored: Stored) -> AnyFieldModel:
    readers: Readers[AnyFieldModel] = {
        "data-field/1": _read_refined,
        "data-field-patent/1": _read_patent,
        "spots/1": _read_spots,
    }
    return read_by_tag(stored, readers)


def _read_spots(stored: Stored) -> Discs:
    return Discs(stored["side"], stored["centres"], stored["radii"], stored["labels"])


def _write_refined(model: FieldModel) -> Stored:
    """Cells are known by their hashes, so another hash needs another tag."""
    cells, grid = model.cells, model.cells.grid
    return {
        "tag": "data-field/1",
        "rounding": model.rounding,
        "origin": grid.origin,
        "step": grid.step,
        "shifts": grid.shifts,
        "split": grid.split,
        "keys": cells.keys,
        "centroids": cells.centroids,
        "reaches": cells.bandwidths,
        "labels": cells.labels,
        "confidence": cells.confidence,
        "outlier_ratio": cells.outlier_ratio,
    }


def _read_refined(stored: Stored) -> FieldModel:
    cells = LabelledCells(
        grid=Grid(origin=stored["origin"], step=stored["step"], shifts=stored["shifts"], split=stored["split"]),
        keys=stored["keys"],
        centroids=stored["centroids"],
        bandwidths=stored["reaches"],
        labels=stored["labels"],
        confidence=stored["confidence"],
        outlier_ratio=stored["outlier_ratio"],
    )
    return FieldModel(rounding=stored["rounding"], cells=cells)


def _write_patent(model: BoxModel) -> Stored:
    return {
        "tag": "data-field-patent/1",
        "low": model.box.low,
        "high": model.box.high,
        "parts": model.parts,
        "places": model.places,
        "centroids": model.centroids,
        "labels": model.labels,
        "confidence": model.confidence,
    }


def _read_patent(stored: Stored) -> BoxModel:
    return BoxModel(
        box=Box(low=stored["low"], high=stored["high"]),
        parts=stored["parts"],
        places=stored["places"],
        centroids=stored["centroids"],
        labels=stored["labels"],
        confidence=stored["confidence"],
    )
