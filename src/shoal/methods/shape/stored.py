"""The stored form of the shape method's model. Every key is part of the database's format."""

from shoal.methods.landmark.stored import read_graph, write_graph
from shoal.methods.shape.convolutions import FilterBank
from shoal.methods.shape.features import FormView, TimingView
from shoal.methods.shape.model import ShapeModel, Views
from shoal.methods.shape.sizes import SizeView
from shoal.methods.stored_parts import read_projection, write_projection
from shoal.methods.tags import Stored, require_tag


def write_shape(model: ShapeModel) -> Stored:
    views = model.views
    return {
        "tag": "shape/1",
        "timing": views.timing and _write_timing(views.timing),
        "form": views.form and _write_form(views.form),
        "size": views.size and _write_size(views.size),
        "graph": write_graph(model.graph),
        "shortening": views.shortening,
        "grid": views.grid,
    }


def read_shape(stored: Stored) -> ShapeModel:
    require_tag(stored, "shape/1")
    views = Views(
        timing=stored["timing"] and _read_timing(stored["timing"]),
        form=stored["form"] and _read_form(stored["form"]),
        size=stored["size"] and _read_size(stored["size"]),
        shortening=stored["shortening"],
        grid=stored["grid"],
    )
    return ShapeModel(views, read_graph(stored["graph"]))


def _write_size(size: SizeView) -> Stored:
    return {"floor": size.floor, "centre": size.centre, "factor": size.factor, "shape_factor": size.shape_factor}


def _read_size(stored: Stored) -> SizeView:
    return SizeView(stored["floor"], stored["centre"], stored["factor"], stored["shape_factor"])


def _write_timing(timing: TimingView) -> Stored:
    return {
        "projection": write_projection(timing.projection),
        "spread": timing.spread,
        "weight_beside_form": timing.weight_beside_form,
    }


def _read_timing(stored: Stored) -> TimingView:
    return TimingView(
        projection=read_projection(stored["projection"]),
        spread=stored["spread"],
        weight_beside_form=stored["weight_beside_form"],
    )


def _write_form(form: FormView) -> Stored:
    return {
        "channels": form.bank.channels,
        "dilations": form.bank.dilations,
        "taps": form.bank.taps,
        "thresholds": form.bank.thresholds,
        "mean": form.mean,
        "scales": form.scales,
        "axes": form.axes,
        "usual_length": form.usual_length,
        "usual_stray": form.usual_deviation,
        "length_ratio": form.length_ratio,
        "stray_ratio": form.outlier_ratio,
        "stray_weight": form.outlier_weight,
    }


def _read_form(stored: Stored) -> FormView:
    bank = FilterBank(
        channels=stored["channels"], dilations=stored["dilations"], taps=stored["taps"], thresholds=stored["thresholds"]
    )
    return FormView(
        bank=bank,
        mean=stored["mean"],
        scales=stored["scales"],
        axes=stored["axes"],
        usual_length=stored["usual_length"],
        usual_deviation=stored["usual_stray"],
        length_ratio=stored["length_ratio"],
        outlier_ratio=stored["stray_ratio"],
        outlier_weight=stored["stray_weight"],
    )
