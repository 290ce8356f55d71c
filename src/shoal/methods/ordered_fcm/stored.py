"""The stored form of ordered fuzzy c-means' models. Every key is part of the database's format."""

from shoal.methods.ordered_fcm.cells import CellRule
from shoal.methods.ordered_fcm.exemplars import Exemplars
from shoal.methods.ordered_fcm.model import AnyPhaseModel, PhaseModel
from shoal.methods.ordered_fcm.patent import PatentModel
from shoal.methods.ordered_fcm.phases import PhaseParameters
from shoal.methods.ordered_fcm.readings import Calibration
from shoal.methods.ordered_fcm.windows import Windowing
from shoal.methods.tags import Readers, Stored, read_by_tag


def write_ordered_fcm(model: AnyPhaseModel) -> Stored:
    return _write_patent(model) if isinstance(model, PatentModel) else _write_refined(model)


def read_ordered_fcm(stored: Stored) -> AnyPhaseModel:
    readers: Readers[AnyPhaseModel] = {"ordered-fcm/1": _read_refined, "ordered-fcm-patent/1": _read_patent}
    return read_by_tag(stored, readers)


def _write_refined(model: PhaseModel) -> Stored:
    return {
        "tag": "ordered-fcm/1",
        "columns": _write_columns(model.calibration),
        "order": model.order,
        "phases": _write_phases(model.phases),
        "owners": model.owners,
        "labels": model.labels,
        "exemplars": model.exemplars and _write_exemplars(model.exemplars),
        "cells": _write_cells(model.cells),
        "fuzzifier": model.fuzzifier,
        "shortest": model.shortest,
        "change_cost": model.change_cost,
    }


def _read_refined(stored: Stored) -> PhaseModel:
    return PhaseModel(
        calibration=_read_columns(stored["columns"]),
        order=stored["order"],
        phases=_read_phases(stored["phases"]),
        owners=stored["owners"],
        labels=stored["labels"],
        exemplars=stored["exemplars"] and _read_exemplars(stored["exemplars"]),
        cells=_read_cells(stored["cells"]),
        fuzzifier=stored["fuzzifier"],
        shortest=stored["shortest"],
        change_cost=stored["change_cost"],
    )


def _write_columns(calibration: Calibration) -> Stored:
    return {
        "centre": calibration.centre,
        "scale": calibration.scale,
        "noise": calibration.noise,
        "stuck_above": calibration.stuck_above,
        "stuck_below": calibration.stuck_below,
        "stuck_repeats": calibration.stuck_repeats,
        "spike": calibration.spike,
        "limit": calibration.limit,
    }


def _read_columns(stored: Stored) -> Calibration:
    return Calibration(
        centre=stored["centre"],
        scale=stored["scale"],
        noise=stored["noise"],
        stuck_above=stored["stuck_above"],
        stuck_below=stored["stuck_below"],
        stuck_repeats=stored["stuck_repeats"],
        spike=stored["spike"],
        limit=stored["limit"],
    )


def _write_phases(phases: PhaseParameters) -> Stored:
    return {
        "means": phases.means,
        "memory": phases.coefficients,
        "variances": phases.variances,
        "floors": phases.floors,
        "weights": phases.weights,
        "move_cost": phases.move_cost,
        "tail": phases.tail,
        "usual": phases.usual,
        "far": phases.far,
    }


def _read_phases(stored: Stored) -> PhaseParameters:
    return PhaseParameters(
        means=stored["means"],
        coefficients=stored["memory"],
        variances=stored["variances"],
        floors=stored["floors"],
        weights=stored["weights"],
        move_cost=stored["move_cost"],
        tail=stored["tail"],
        usual=stored["usual"],
        far=stored["far"],
    )


def _write_cells(rule: CellRule) -> Stored:
    return {
        "count": rule.count,
        "widest": rule.widest,
        "jump": rule.jump,
        "jumps_per_cell": rule.jumps_per_cell,
    }


def _read_cells(stored: Stored) -> CellRule:
    return CellRule(
        count=stored["count"],
        widest=stored["widest"],
        jump=stored["jump"],
        jumps_per_cell=stored["jumps_per_cell"],
    )


def _write_exemplars(exemplars: Exemplars) -> Stored:
    return {
        "window": _write_window(exemplars.windowing),
        "windows": exemplars.windows,
        "phases": exemplars.phases,
        "seed": exemplars.seed,
        "views": [[length, compared] for length, compared in exemplars.views],
        "probes": exemplars.probes,
        "widest": exemplars.widest,
        "bins": exemplars.bins,
        "tie": exemplars.tie,
    }


def _read_exemplars(stored: Stored) -> Exemplars:
    return Exemplars(
        windowing=_read_window(stored["window"]),
        windows=stored["windows"],
        phases=stored["phases"],
        seed=stored["seed"],
        views=tuple((length, compared) for length, compared in stored["views"]),
        probes=stored["probes"],
        widest=stored["widest"],
        bins=stored["bins"],
        tie=stored["tie"],
    )


def _write_window(windowing: Windowing) -> Stored:
    return {
        "columns": windowing.columns,
        "centre": windowing.centre,
        "scale": windowing.scale,
        "stride": windowing.stride,
        "width": windowing.width,
        "taps": windowing.taps,
        "most_gaps": windowing.most_gaps,
        "limit": windowing.limit,
    }


def _read_window(stored: Stored) -> Windowing:
    return Windowing(
        columns=stored["columns"],
        centre=stored["centre"],
        scale=stored["scale"],
        stride=stored["stride"],
        width=stored["width"],
        taps=stored["taps"],
        most_gaps=stored["most_gaps"],
        limit=stored["limit"],
    )


def _write_patent(model: PatentModel) -> Stored:
    return {
        "tag": "ordered-fcm-patent/1",
        "centres": model.centres,
        "fuzzifier": model.fuzzifier,
        "shortest": model.shortest,
        "max_sweeps": model.max_sweeps,
        "tolerance": model.tolerance,
    }


def _read_patent(stored: Stored) -> PatentModel:
    return PatentModel(
        centres=stored["centres"],
        fuzzifier=stored["fuzzifier"],
        shortest=stored["shortest"],
        max_sweeps=stored["max_sweeps"],
        tolerance=stored["tolerance"],
    )
