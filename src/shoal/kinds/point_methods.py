"""Fits points when no method is named."""

from dataclasses import replace
from typing import Any

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.kinds.job_model import build_method
from shoal.methods.chooser import chosen_candidate
from shoal.methods.points import NumberedModel
from shoal.methods.registry import METHODS, methods_for
from shoal.methods.results import Fit
from shoal.notes import Note

NamedFit = tuple[str, dict[str, Any], Fit[NumberedModel[object]]]  # The method's name, its parameters, and its fit.


def _fit(name: str, params: dict[str, Any], reason: str, points: Blocks[Rows], run: Runner) -> NamedFit:
    fit = build_method("points", name, params).fit_blocks(points, run)
    return name, params, replace(fit, notes=[Note("method", f"Chose --method {name}. {reason}"), *fit.notes])


def _taken_by(name: str, params: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key in METHODS[name].load().parameter_names()}


def fit_best_method(points: Blocks[Rows], params: dict[str, Any], run: Runner, *, geographic: bool) -> NamedFit:
    from shoal.methods.competition import Competition  # It loads three methods.

    able = [name for name in methods_for("points") if _taken_by(name, params) == params]
    if not able:
        own = ", ".join(sorted(params.keys() - {"random_state", "variant"}))
        raise InputError(f"no method for points has the parameters {own}: name one with --method to see its own")
    if geographic and "data-field" in able:
        return _fit("data-field", params, "On a map it finds the dense places, and marks noise.", points, run)
    if len(able) == 1:
        return _fit(able[0], params, "It alone has the parameters that were set.", points, run)
    shared = {key: value for key, value in params.items() if key != "variant"}
    fit = Competition(**Competition.parse_params(shared)).fit_blocks(points, run)
    winner = chosen_candidate(fit)
    reason = f"Its partition, by {winner.proposal}, scored highest of the {len(fit.candidates)} proposed."
    if params.get("variant") == "patent":
        settled = _taken_by(winner.method, params | {"n_clusters": winner.n_clusters})
        return _fit(winner.method, settled, "Its refined variant scored highest.", points, run)
    notes = [Note("method", f"Chose --method {winner.method}. {reason}"), *fit.notes]
    return winner.method, _taken_by(winner.method, params), replace(fit, notes=notes)
