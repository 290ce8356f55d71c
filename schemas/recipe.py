"""How a fit read its input, so that new data can be read into the same columns."""

from typing import Any, Literal, Self

from shoal.engine.records import record

Layout = Literal["long", "rows", "columns"]


@record
class Recipe:
    options: dict[str, Any]  # Those that say what the data means, not how it is saved.
    layout: Layout
    id: str | None
    time: list[str]
    width: int  # Of the input, which is all that identifies the columns of a file without a header.
    values: list[str]  # The input's columns that were clustered,
    levels: dict[str, list[str]]  # the categories of those that are text,
    columns: list[str]  # and the columns that came of them.
    date_order: str | None
    decimal: str | None
    frame: list[float] | None  # Of a period: its first and last time, and the usual step, in microseconds.
    slots: list[int] | None  # Of a day cut into numbered parts: how many, and the first one's number.
    embedding: str | None  # The column of lists, when that is what was clustered. `columns` are its places.
    # For SQL over a table of points: the values that had blank cells, and those written like $1,200 or " padded ".
    with_blanks: list[str]
    decorated: list[str]

    def stored(self) -> dict[str, Any]:
        """The keys are part of the database's format."""
        return {
            "options": self.options,
            "layout": self.layout,
            "id": self.id,
            "time": self.time,
            "width": self.width,
            "values": self.values,
            "categories": list(self.levels),
            "levels": list(self.levels.values()),
            "columns": self.columns,
            "order": self.date_order,
            "decimal": self.decimal,
            "frame": self.frame,
            "slots": self.slots,
            "embedding": self.embedding,
            "with_blanks": self.with_blanks,
            "decorated": self.decorated,
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(
            options=stored["options"],
            layout=stored["layout"],
            id=stored["id"],
            time=stored["time"],
            width=stored["width"],
            values=stored["values"],
            levels=dict(zip(stored["categories"], stored["levels"], strict=True)),
            columns=stored["columns"],
            date_order=stored["order"],
            decimal=stored["decimal"],
            frame=stored["frame"],
            slots=stored.get("slots"),
            embedding=stored.get("embedding"),
            with_blanks=stored.get("with_blanks", stored["values"]),
            decorated=stored.get("decorated", []),
        )
