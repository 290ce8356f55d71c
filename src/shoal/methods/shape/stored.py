"""The stored form of the shape method's model. Every key is part of the database's format."""

from shoal.methods.landmark.stored import read_graph, write_graph
from shoal.methods.shape.convolutions import FilterBank
from shoal.methods.shape.features import FormView, TimingView
from shoal.methods.shape.model import ShapeModel
from shoal.methods.stored_parts import read_projection, write_projection
from shoal.methods.tags import Stored, require_tag


def write_shape(model: ShapeModel) -> Stored:
    return {
        "tag": "shape/1",
        "timing": model.timing and _write_timing(model.timing),
        "form": model.form and _write_form(model.form),
        "graph": write_graph(model.graph),
        "shortening": model.shortening,
        "grid": model.grid,
    }


def read_shape(stored: Stored) -> ShapeModel:
    require_tag(stored, "shape/1")
    return ShapeModel(
        timing=stored["timing"] and _read_timing(stored["timing"]),
        form=stored["form"] and _read_form(stored["form"]),
        graph=read_graph(stored["graph"]),
        shortening=stored["shortening"],
        grid=stored["grid"],
    )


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
