"""The stored form of the inner-product method's models. Every key is part of the database's format."""

import numpy as np

from shoal.methods.inner_product.model import InnerProductModel
from shoal.methods.inner_product.refined import Frame, Representatives
from shoal.methods.tags import Readers, Stored, read_by_tag


def write_inner_product(model: InnerProductModel) -> Stored:
    return _write_patent(model) if isinstance(model, np.ndarray) else _write_refined(model)


def read_inner_product(stored: Stored) -> InnerProductModel:
    readers: Readers[InnerProductModel] = {"inner-product/1": _read_refined, "inner-product-patent/1": _read_patent}
    return read_by_tag(stored, readers)


def _write_refined(model: Representatives) -> Stored:
    frame = model.frame
    return {
        "tag": "inner-product/1",
        "frame": frame and {"origin": frame.origin, "unit": frame.unit, "limit": frame.limit},
        "basis": model.basis,
        "centres": model.centres,
        "means": model.means,
    }


def _read_refined(stored: Stored) -> Representatives:
    frame = stored["frame"]
    return Representatives(
        frame=frame and Frame(origin=frame["origin"], unit=frame["unit"], limit=frame["limit"]),
        basis=stored["basis"],
        centres=stored["centres"],
        means=stored["means"],
    )


def _write_patent(axes: np.ndarray) -> Stored:
    return {"tag": "inner-product-patent/1", "axes": axes}


def _read_patent(stored: Stored) -> np.ndarray:
    return stored["axes"]
