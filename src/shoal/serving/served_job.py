"""What `shoal serve` needs to know of a job file."""

from dataclasses import dataclass
from pathlib import Path

from shoal.schemas.job import Schedule


@dataclass(frozen=True)
class ServedJob:
    path: Path
    name: str
    schedule: Schedule
    entrypoint: str  # The dotted name of its flow.
