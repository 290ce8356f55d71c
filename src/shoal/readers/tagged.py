"""Reads tag, time, value rows: first as series, which are put on one clock, and then as a table of channels."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.readers.assemble.tags import TagReadings, write_channels
from shoal.readers.batches import Batch, Reading
from shoal.readers.formats.dataset import Dataset
from shoal.readers.formats.inputs import Files, Input
from shoal.readers.infer.plan import Plan
from shoal.readers.infer.sample import Sample
from shoal.readers.names import Names, is_tag, listed, names_sequences, words
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe

Keep = Callable[[Batch], None]
Reader = Callable[[Input, Keep, Recipe | None], Reading]

# These act on the table of channels. The others say how the rows are saved.
_OF_CHANNELS = {"period", "window", "step", "max_gap"}


def _called_value(columns: list[str]) -> list[int]:
    return [place for place, name in enumerate(columns) if words(name)[-1] in ("value", "val", "reading")]


def find_tag(plan: Plan, sample: Sample) -> str | None:
    """The column that plainly names what each reading of a sequence measures."""
    options = plan.options
    if (
        options.kind != "segment"
        or not plan.time
        or not (len(plan.values) == 1 or len(_called_value(plan.values)) == 1)
    ):
        return None
    given = {plan.by, *(name for name, why in plan.left_out.items() if why == "ignored")}
    given |= {plan.id, *plan.id_parts} if options.id else set()
    named = (name for name in sample.columns if is_tag(name) and name not in given and name not in plan.values)
    return next((name for name in named if sample.is_name(name) and sample.distinct(name) > sample.is_whole), None)


def has_unsure_id(plan: Plan) -> bool:
    """Whether sequences of one column were told apart by a column that may as well name their tags."""
    options = plan.options
    alone = options.kind == "segment" and not (options.id or options.by) and len(plan.values) == 1 and bool(plan.time)
    return alone and plan.id is not None and not names_sequences(plan.id)


def refuse_concurrent(ends: list[pa.Table], column: str) -> None:
    """Batches follow each other, and tags are logged side by side. `ends` hold each series' first and last item."""
    spans = pa.concat_tables(ends).group_by("item_id").aggregate([("observed_at", "min"), ("observed_at", "max")])
    first, last = (spans[f"observed_at_{end}"].cast(pa.int64()) for end in ("min", "max"))
    if len(spans) > 1 and not first.null_count:
        whole = pc.max(last).as_py() - pc.min(first).as_py()
        if pc.sum(pc.subtract(last, first)).as_py() > 1.5 * whole > 0:
            raise InputError(
                f"the series in {column} cover the same times: give --tag {column} if each is a channel of one "
                f"sequence, or --id {column} if each is a sequence"
            )


def _value_column(columns: list[str]) -> int:
    called = _called_value(columns)
    if len(columns) > 1 and len(called) != 1:
        raise InputError(f"--tag needs one column of readings, and there are {listed(columns)}: name it in --values")
    return called[0] if called else 0


def read_tagged(given: Input, keep: Keep, recipe: Recipe | None, scratch: Path, read: Reader) -> Reading:
    """--values and --ignore may name tags as well as columns."""
    options, dataset, found = given.options, Dataset(given, scratch), TagReadings()
    columns = Names(dataset.columns, dataset.name)
    tag = columns.find(options.tag or "", " for --tag")
    of_rows = options.model_dump(exclude=_OF_CHANNELS) | {"kind": "segment", "tag": None, "by": tag}
    of_rows |= {name: list(filter(columns.get, getattr(options, name))) for name in ("values", "ignore")}
    of_rows |= {"id": options.id or options.by, "repeats": "average"}
    if recipe:
        of_rows |= {"date_order": options.date_order or recipe.date_order}
    rows = read(given.with_options(**dict(ReadOptions.model_validate(of_rows))), found.add, None)
    if not rows.recipe.time:
        raise InputError(f"--tag needs the readings' times, and none were found in {dataset.name}: give --time")
    key, time = rows.recipe.id, " ".join(rows.recipe.time)
    if of_rows["id"] is None and all(len(owners) == 1 for owners in found.tags.values()):  # Such as a tag's unit.
        key = None
        found.forget_ids()
    names = Names(list(found.tags), dataset.name, "tag or column")
    named, ignored = (
        [names.find(name) for name in asked if not columns.get(name)] for asked in (options.values, options.ignore)
    )
    tags = named or [name for name in found.tags if name not in ignored]
    for needed in recipe.values if recipe else []:
        names.find(needed, ", which the model needs")
    if not tags:
        raise InputError(f"--ignore leaves none of the tags in {dataset.name}")
    path = Path(tempfile.mkdtemp(dir=scratch)) / f"{Path(dataset.first.name).stem}.parquet"
    ticks = write_channels(found, _value_column(rows.columns), tags, key, time, path, average=options.kind == "curves")
    of_channels = options.model_dump(include={"kind", *_OF_CHANNELS}) | {"input": str(path), "time": time}
    of_channels |= {"by" if options.by else "id": key, "values": named}
    of_channels |= {"layout": "long"} if options.kind == "curves" else {}
    wide = read(Files(ReadOptions.model_validate(of_channels)), keep, recipe)
    notes = [f"Put the {len(tags):,} tags in {tag} on one clock of {ticks:,} times."]
    notes += [
        f"Passed over {one['counts']:,} rows: {one['values']}."
        for one in rows.rejects["reason"].value_counts().to_pylist()
    ]
    kept = replace(wide.recipe, options=wide.recipe.options | {"tag": tag}, date_order=rows.recipe.date_order)
    return replace(wide, rows=rows.rows, notes=notes + wide.notes, recipe=recipe or kept)
