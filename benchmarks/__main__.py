"""Prints each suite's figures as a Markdown table."""

import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import suites

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Default: all of {', '.join(SUITES)}.")] = None,
    data: Annotated[Path | None, typer.Option(help="A folder of labelled sets, for accuracy.")] = None,
    speed: Annotated[bool, typer.Option(help="Time Shoal beside its peers.")] = True,
) -> None:
    """Score accuracy on a data folder, and time Shoal beside its peers in the same run."""
    for name in names or SUITES:
        suite = import_module(f"benchmarks.suites.{name}")
        print(f"\n## {name}\n\n| What | Shoal | Peer | Ratio |\n|---|---|---|---|")
        parts = [suite.accuracy(data)] if data and hasattr(suite, "accuracy") else []
        parts += [suite.speed(data)] if speed and hasattr(suite, "speed") else []
        for figures in parts:
            for figure in figures:
                print("| " + " | ".join(figure) + " |", flush=True)


typer.run(main)
