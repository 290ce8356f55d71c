"""What each column is for. `planner` decides it."""

from dataclasses import dataclass, field

import numpy as np

from shoal.readers.parse.clock import Clock
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Layout

MAX_CATEGORIES = 200


@dataclass(frozen=True)
class Plan:
    options: ReadOptions
    layout: Layout = "long"
    id: str | None = None
    id_parts: list[str] = field(default_factory=list)  # The columns of an id like "store,item".
    time: list[str] = field(default_factory=list)
    by: str | None = None
    weight: str | None = None
    values: list[str] = field(default_factory=list)
    are_named: bool = False  # Values that were asked for stay, however much of them is missing.
    categories: list[str] = field(default_factory=list)  # The values that are text.
    found_categories: list[str] = field(default_factory=list)  # Those of them that --categories added.
    embedding_length: int = 0  # Of each list, when the one value is a column of lists.
    clock: Clock | None = None
    maybe_counters: list[str] = field(default_factory=list)  # Only the whole input can tell if they number the rows.
    step_times: np.ndarray | None = None  # One curve a row: the time of each of the values.
    step_unit: str = "sample"
    left_out: dict[str, str] = field(default_factory=dict)  # Each column, and why.
    notes: list[str] = field(default_factory=list)

    def unassigned(self, columns: list[str]) -> list[str]:
        taken = {self.id, *self.id_parts, self.by, self.weight, *self.time, *self.values, *self.left_out}
        return [name for name in columns if name not in taken]

    @property
    def embedding(self) -> str | None:
        return self.values[0] if self.embedding_length else None

    @property
    def width(self) -> int:
        """The numbers in each parsed row."""
        return 1 if self.is_melted else self.embedding_length or len(self.values)

    @property
    def is_cut(self) -> bool:
        return bool(self.options.period or self.options.window)

    @property
    def is_melted(self) -> bool:
        """Whether each cell of a wide table becomes a reading of its own."""
        return self.layout == "columns" or (self.layout == "rows" and self.is_cut)

    @property
    def has_series(self) -> bool:
        """Whether rows are gathered by id. Otherwise each row is an item."""
        return self.options.kind != "points" and (self.layout == "long" or self.is_melted)

    @property
    def is_timed(self) -> bool:
        """Whether each reading of a series comes with a time."""
        return bool(self.time) or self.layout == "rows"

    @property
    def unit(self) -> str:
        """What the times along a series are: "date", "hour", "time", or "sample" when there are none."""
        if self.layout != "rows":
            return self.clock.unit if self.clock else "sample"
        dated = self.is_cut and self.step_unit == "hour" and self.clock and self.clock.unit == "date"
        return "date" if dated else self.step_unit
