"""Finds the column of lists that is an embedding. It is clustered alone, since its numbers share one unit."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from shoal.errors import InputError
from shoal.readers.formats.dataset import Dataset
from shoal.readers.formats.source import require_width
from shoal.readers.infer.plan import Plan
from shoal.readers.infer.sample import Sample
from shoal.readers.infer.time_columns import NEARLY_ALL
from shoal.readers.names import listed
from shoal.readers.parse.lists import is_number_list, list_lengths
from shoal.schemas.recipe import Recipe


def _holds_lists(name: str, sample: Sample) -> bool:
    return name in sample.columns and is_number_list(sample.columns[name].type)


def _usual_length(name: str, sample: Sample) -> tuple[int, float]:
    """The commonest length of the lists that are not empty, and their share that has it."""
    lengths = list_lengths(sample.columns[name])
    counts = np.bincount(lengths[lengths > 0], minlength=1)
    return int(counts.argmax()), counts.max() / max(counts.sum(), 1)


def _looks_embedded(name: str, sample: Sample) -> bool:
    """Lists of whole numbers, or of many lengths, are more often codes or histories."""
    length, share = _usual_length(name, sample)
    return length > 1 and share >= NEARLY_ALL and not pa.types.is_integer(sample.columns[name].type.value_type)


def find_embedding(reasons: dict[str, str | None], dataset: Dataset, sample: Sample) -> str | None:
    """`reasons` has each free column, and why it is not an ordinary value."""
    lists = [name for name in reasons if _holds_lists(name, sample)]
    found = [name for name in lists if _looks_embedded(name, sample)]
    if not found and all(reasons.values()):
        found = lists
    if len(found) > 1:
        raise InputError(f"{dataset.name} has several embeddings, {listed(found)}: choose one with --values")
    return next(iter(found), None)


def with_embedding(plan: Plan, dataset: Dataset, sample: Sample, recipe: Recipe | None) -> Plan:
    """Note the length of the lists, if the plan's values are an embedding."""
    if recipe:
        return _as_fitted(plan, dataset, sample, len(recipe.columns)) if recipe.embedding else plan
    name = next((name for name in plan.values if _holds_lists(name, sample)), None)
    if name is None:
        return plan
    if others := [other for other in plan.values if other != name]:
        raise InputError(f"{name} is an embedding, which is clustered alone: name either it or {listed(others)}")
    if plan.options.categories:
        raise InputError(f"{name} is an embedding, which is clustered alone: drop --categories, or --ignore {name}")
    length, _ = _usual_length(name, sample)
    if not length:
        raise InputError(f"the lists in the column {name} of {dataset.name} are empty")
    require_width(name, length)
    return replace(plan, embedding_length=length)


def _as_fitted(plan: Plan, dataset: Dataset, sample: Sample, length: int) -> Plan:
    [name] = plan.values
    if not _holds_lists(name, sample):
        raise InputError(
            f"the model needs lists of {length:,} numbers in {name}, and {dataset.name} has no lists there"
        )
    found, _ = _usual_length(name, sample)
    if found and length not in list_lengths(sample.columns[name]):
        raise InputError(f"the model needs {length:,} numbers in each {name}, and {dataset.name} has {found:,}")
    return replace(plan, embedding_length=length)
