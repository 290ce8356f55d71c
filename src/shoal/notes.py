"""What a run tells its user about what it read and chose."""

from typing import Literal, NamedTuple

# How the input was read; what the method chose; why there are so many clusters; whether they are separate; what
# changed since the last fit.
Topic = Literal["input", "method", "count", "verdict", "changes"]


class Note(NamedTuple):
    topic: Topic
    text: str  # Whole sentences.
