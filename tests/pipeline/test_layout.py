"""What must hold of the source as a whole: stages, declared libraries and late imports."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import get_args

import pytest

from shoal.flows.stages import METHOD_STAGES, Stage, stage_of
from shoal.methods.registry import METHODS

ROOT = Path(__file__).parents[2]
SOURCES = sorted(
    path for folder, _, _ in os.walk(ROOT / "src/shoal", followlinks=True) for path in Path(folder).glob("*.py")
)
RUNNER_CALLS = {"run", "run.map", "run.fold", "run.produce", "run.produce_each", "run.act"}
LOADED_BY_OTHERS = {"python-socks", "tzdata"}  # By Prefect's websockets, and by zoneinfo.


def nodes(path, *types):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, types)]


def test_every_step_in_the_source_has_a_stage():
    stages = set()
    for path in SOURCES:
        for call in nodes(path, ast.Call):
            if ast.unparse(call.func) in RUNNER_CALLS:
                module = import_module(".".join(path.relative_to(ROOT / "src").with_suffix("").parts))
                stages.add(stage_of(eval(ast.unparse(call.args[0]), vars(module))))
    assert stages == set(get_args(Stage))
    with pytest.raises(LookupError, match="has no stage"):
        stage_of(nodes)


def test_every_method_shows_its_matrix_solve_and_assign_steps():
    assert METHOD_STAGES.keys() == {entry.load().__module__.rpartition(".")[0] for entry in METHODS.values()}
    for table in METHOD_STAGES.values():
        assert {"matrix", "solve", "assign"} <= table().keys()
        for stage, entries in table().items():
            assert {stage_of(entry) for entry in entries if callable(entry)} <= {stage}


def test_the_declared_libraries_are_those_imported():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if name not in ("dev", "bench")]
    declared = {plain(requirement) for needs in [project["dependencies"], *extras] for requirement in needs}
    modules = set()
    for path in SOURCES:
        modules |= {alias.name for node in nodes(path, ast.Import) for alias in node.names}
        modules |= {node.module for node in nodes(path, ast.ImportFrom)}
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"shoal"}
    distributions = packages_distributions()
    assert {plain(distributions[package][0]) for package in packages} == declared - LOADED_BY_OTHERS


def test_the_flows_load_no_method_and_turn_telemetry_off_before_prefect_loads():
    script = """
import os, sys
seen = []
sys.addaudithook(lambda event, args: event == "import" and args[0] == "prefect" and seen.append(dict(os.environ)))
import shoal.flows.orchestrated
print(seen[0]["DO_NOT_TRACK"], [name for name in sys.modules if name.endswith(".method") and name.startswith("shoal")])
"""
    environment = {name: value for name, value in os.environ.items() if name != "DO_NOT_TRACK"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout == "1 []\n", done.stderr
