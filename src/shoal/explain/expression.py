"""Writes rules as a CASE expression over the input's columns."""

import math
import re
from contextlib import suppress

from shoal.duckdb_file import quoted
from shoal.explain.fit import NOISE, Fit
from shoal.explain.rules import Rules
from shoal.explain.sums import Sum
from shoal.explain.tree import Leaf, Split, Tree, count_conditions, nodes
from shoal.schemas.positions import POSITION_FORMS, position_columns
from shoal.schemas.recipe import Recipe
from shoal.schemas.tables import literal
from shoal.text import printable

INDENT = "  "


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _text(value: str) -> str:
    """Control characters are spelt out, so that they cannot steer a terminal."""
    if printable(value) == value:
        return literal(value)
    parts = (literal(letter) if printable(letter) == letter else f"chr({ord(letter)})" for letter in value)
    return "(" + " || ".join(parts) + ")"


def _coordinate(cell: str, axis: str) -> str:
    found = (
        f"NULLIF(regexp_extract({cell}, '{form}', {re.compile(form).groupindex[axis]}), '')" for form in POSITION_FORMS
    )
    return f"replace(coalesce({', '.join(found)}), ',', '.')::DOUBLE"


def _amount(name: str, recipe: Recipe) -> str:
    """The column as a number, which is NULL where the reader saw a blank."""
    if (position := recipe.options.get("lat")) and name in (halves := position_columns(position)):
        return _coordinate(quoted(position), "lat" if name == halves[0] else "lon")
    operand = quoted(name)
    if name not in recipe.with_blanks:
        return operand
    if name not in recipe.decorated:  # For $12, an error is better than a silent NULL.
        operand = f"TRY_CAST({operand} AS DOUBLE)"  # One NA makes a file's whole column text.
    for word in recipe.options["missing"]:
        with suppress(ValueError):
            if math.isfinite(stand_in := float(word)):
                operand = f"NULLIF({operand}, {_number(stand_in)})"
    return operand


def _sum(terms: Sum, fit: Fit) -> str:
    """The first weight is 1. The others keep their decimal points, so that small integers cannot overflow."""
    text = ""
    for term in terms:
        operand = _amount(fit.sources[term.column][0], fit.recipe)
        if term.is_logarithm:
            operand = f"ln(1.0 + abs({operand}))"
        text += f" {'-' if term.weight < 0 else '+'} {abs(term.weight)!r} * {operand}" if text else operand
    return text


def _condition(split: Split, terms: Sum, fit: Fit) -> tuple[str, Tree, Tree]:
    """The test, where a row goes if it holds, and where otherwise. A blank fails every comparison."""
    recipe, (name, level) = fit.recipe, fit.sources[terms[0].column]
    if level is None:
        operand = _sum(terms, fit)
        is_low, is_high = (f"{operand} {sign} {_number(split.threshold)}" for sign in ("<=", ">"))
    else:
        operand = f"trim({quoted(name)})" if name in recipe.decorated else quoted(name)
        is_low, is_high = (f"{operand} {sign} {_text(level)}" for sign in ("<>", "="))
    if split.threshold == math.inf:
        return f"{operand} IS NULL", split.high, split.low
    if any(fit.sources[term.column][0] in recipe.with_blanks for term in terms):
        high_first = split.blanks_go_low
    else:  # The longer side follows without nesting.
        high_first = count_conditions(split.high) <= count_conditions(split.low)
    return (is_high, split.high, split.low) if high_first else (is_low, split.low, split.high)


def write_expression(rules: Rules, fit: Fit) -> str:
    def written(tree: Tree, indent: str) -> str:
        if isinstance(tree, Leaf):
            cluster = rules.clusters[tree.totals.argmax()]
            return "NULL" if cluster == NOISE else str(cluster)
        lines, inner = ["CASE"], indent + INDENT
        while isinstance(tree, Split):
            test, then, tree = _condition(tree, rules.terms_of(tree, len(fit.sources)), fit)
            lines.append(f"{inner}WHEN {test} THEN {written(then, inner)}")
        return "\n".join([*lines, f"{inner}ELSE {written(tree, inner)}", f"{indent}END"])

    return written(rules.tree, "")


def decorated_amounts(rules: Rules, fit: Fit) -> list[str]:
    """The columns that the expression takes for numbers, though the input writes them like $1,200."""
    splits = (node for node in nodes(rules.tree) if isinstance(node, Split))
    terms = (term for split in splits for term in rules.terms_of(split, len(fit.sources)))
    used = dict.fromkeys(fit.sources[term.column] for term in terms)
    return [name for name, level in used if level is None and name in fit.recipe.decorated]
