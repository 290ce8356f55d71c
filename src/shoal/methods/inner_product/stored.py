"""The stored form of the inner-product method's models. Every key is part of the database's format."""

import numpy as np

from shoal.methods.inner_product.model import InnerProductModel
from shoal.methods.inner_product.refined import Centring, Representatives
from shoal.methods.tags import Readers, Stored, read_by_tag


def write_inner_product(model: InnerProductModel) -> Stored:
    return _write_patent(model) if isinstance(model, np.ndarray) else _write_refined(model)


def read_inner_product(stored: Stored) -> InnerProductModel:
    readers: Readers[InnerProductModel] = {"inner-product/1": _read_refined, "inner-product-patent/1": _read_patent}
    return read_by_tag(stored, readers)


def _write_refined(model: Representatives) -> Stored:
    centring = model.centring
    return {
        "tag": "inner-product/1",
        "frame": centring and {"origin": centring.origin, "unit": centring.unit, "limit": centring.limit},
        "basis": model.basis,
        "centres": model.centres,
        "means": model.means,
    }


def _read_refined(stored: Stored) -> Representatives:
    centring = stored["frame"]
    return Representatives(
        centring=centring and Centring(origin=centring["origin"], unit=centring["unit"], limit=centring["limit"]),
        basis=stored["basis"],
        centres=stored["centres"],
        means=stored["means"],
    )


def _write_patent(axes: np.ndarray) -> Stored:
    return {"tag": "inner-product-patent/1", "axes": axes}


def _read_patent(stored: Stored) -> np.ndarray:
    return stored["axes"]
