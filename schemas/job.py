"""A job: everything that a command line or a job file can say."""

import os
import re
import tomllib
import zoneinfo
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from shoal.addresses import STANDARD_INPUT, Passwords, hide_passwords, holding_passwords, scheme_of, split_passwords
from shoal.counts import ClusterCount
from shoal.errors import InputError, wanted_value
from shoal.methods.registry import methods_for
from shoal.schemas.reading import ReadOptions, option

DEFAULT_DB = "shoal.duckdb"
NO_DB = ""  # Of a job that stores nothing, which only the Python functions make.
PATH_OPTIONS = ("input", "db", "export")
METRES = {"": 1, "m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.344}


def _split_settings(value: Any) -> Any:
    if not isinstance(value, list | str):
        return value
    pairs = [str(setting).partition("=") for setting in ([value] if isinstance(value, str) else value)]
    for name, equals, _ in pairs:
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {name!r}")
    return {name.strip().replace("-", "_"): text.strip() for name, _, text in pairs}


def _in_metres(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A comma before three digits may mark thousands or decimals.
    found = re.fullmatch(r"\s*(\d*\.?\d+|\d+,\d{1,2})\s*([a-z]*)\s*", value.lower())
    if not found or found[2] not in METRES:
        raise ValueError(f"--radius is a distance like 200m, 5km, 500ft or 2mi, not {value!r}")
    return float(found[1].replace(",", ".")) * METRES[found[2]]


class Schedule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    cron: str | None = None
    timezone: str | None = None
    interval: float | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("[schedule] needs either cron or interval")
        if self.timezone is not None and self.timezone not in zoneinfo.available_timezones():
            raise ValueError(f"the schedule's timezone {self.timezone!r} is unknown; write it as Europe/Paris")
        return self


class RunOptions(BaseModel):
    """Where a job's steps run and its results go."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    db: str = option(DEFAULT_DB, "The results database.", "PATH")
    direct: bool = option(False, "Run the same steps without Prefect and without the cache.", "")
    dask: str | None = option(None, "Spread the blocks over a Dask cluster.", "local|ADDRESS")
    export: str | None = option(
        None, "Also keep the latest results in this folder, as Parquet. It may be in s3://.", "FOLDER"
    )
    secret: str | None = option(None, "The Prefect secret that holds the login for PostgreSQL or S3.", "NAME")
    schedule: Schedule | None = None

    _passwords: Passwords = PrivateAttr({})

    def with_passwords(self) -> AbstractContextManager[None]:
        """Lets the readers use those that were typed in its addresses."""
        return holding_passwords(self._passwords)

    @property
    def stores(self) -> bool:
        return self.db != NO_DB

    @model_validator(mode="after")
    def _check_running(self) -> Self:
        if self.direct and self.dask:
            raise ValueError("--dask runs Prefect tasks, so it cannot go with --direct")
        if self.direct and self.secret:
            raise ValueError("--secret is kept by Prefect, so it cannot go with --direct")
        if scheme_of(self.db):
            raise ValueError("--db is a DuckDB file on this machine, not an address")
        if self.export and scheme_of(self.export) not in (None, "s3"):
            raise ValueError("--export is a folder, here or in s3://")
        return self


class FitJob(RunOptions, ReadOptions):
    method: str | None = option(None, "The method.", "NAME")
    variant: Literal["refined", "patent"] = option(
        "refined", "`patent` is the method as written; `refined` mends it.", "refined|patent"
    )
    clusters: ClusterCount = option("auto", "How many clusters; a range takes the best count within it.", "N|A-B|auto")
    states: ClusterCount | None = option(
        None, "Give segments that are alike one cluster number, wherever they recur.", "N|A-B|auto", "segment"
    )
    scale: Literal["auto", "standard", "none", "cosine"] = option(
        "auto",
        "Suit each column, give all the same spread, keep the units, or compare directions.",
        "auto|standard|none|cosine",
        "points",
    )
    radius: Annotated[float | None, BeforeValidator(_in_metres)] = option(
        None,
        "With --lat and --lon: the scale of the hot-spots, such as 200m or 5km.",
        "DISTANCE",
        "points",
        ge=1,
        le=5e6,
    )
    min_points: float | None = option(
        None,
        "The fewest points within --radius of a hot-spot's core, or else in a hot-spot.",
        "N",
        "points",
        gt=0,
        lt=1e300,
    )
    set: Annotated[dict[str, Any], BeforeValidator(_split_settings)] = option(
        {}, "Set one of the method's parameters. Repeat it for more.", "NAME=VALUE"
    )
    seed: int = option(0, "The seed of every random choice.", "N", ge=0)
    candidate: bool = option(False, "Store the fit beside the live one, and say what it would change.", "")
    job: str = option("", "The name that ties refits together. Default: the input's file stem.", "NAME")

    @field_validator("method")
    @classmethod
    def _plain_method_name(cls, name: str | None) -> str | None:
        return name and name.lower().replace("_", "-")

    @model_validator(mode="after")
    def _method_fits(self) -> Self:
        known = methods_for(self.kind)
        if self.method is not None and self.method not in known:
            raise ValueError(f"--method for {self.kind} is one of {', '.join(known)}, not {self.method!r}")
        if self.scale not in ("auto", "standard") and self.kind != "points":
            raise ValueError("--scale is an option of points only")
        if self.states is not None and self.kind != "segment":
            raise ValueError("--states is an option of segment only")
        if self.scale == "cosine" and self.lat:
            raise ValueError("--scale cosine cannot go with --lat and --lon, whose distances are in metres")
        if self.radius or self.min_points:
            name = "--radius" if self.radius else "--min-points"
            if not self.lat:
                raise ValueError(f"{name} needs --lat and --lon")
            if not self._seeks_spots or self.values or self.categories:
                raise ValueError(
                    f"{name} finds hot-spots by position alone, with the refined data-field: leave out "
                    "--clusters, --method, --variant, --set, --values and --categories"
                )
        return self

    @property
    def _seeks_spots(self) -> bool:
        is_plain = self.clusters == "auto" and self.variant == "refined"
        return is_plain and self.method in (None, "data-field") and self.set.keys() <= {"radius", "min_points", "spots"}

    @property
    def name(self) -> str:
        if self.job:
            return self.job
        if self.input == STANDARD_INPUT:
            return "stdin"
        if scheme_of(self.input) == "postgresql":
            return self.table or self.input.partition("://")[2].partition("?")[0].partition("/")[2] or self.kind
        # "days.csv.gz" gives "days"; "meters/*.csv" gives "meters".
        for part in reversed(Path(self.input).absolute().parts):
            stem = Path(re.sub(r"\.(gz|bz2|zst|xz|zip)$", "", part, flags=re.IGNORECASE)).stem
            if stem := re.sub(r"[*?]+", "", stem).strip("-_. "):
                return stem
        return self.kind

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True))

    def stored_options(self) -> dict[str, Any]:
        """How the input is read, as its model keeps it."""
        return self.read_options().model_dump(exclude_defaults=True, exclude={"input"})

    def params(self, on_map: bool = False) -> dict[str, Any]:
        """The estimator's parameters, less the defaults, which not every method takes. `on_map` if by place alone."""
        params: dict[str, Any] = {"random_state": self.seed}
        if on_map and self._seeks_spots:
            params |= {"spots": True, "radius": self.radius, "min_points": self.min_points}
        if self.clusters != "auto":
            params["n_clusters"] = self.clusters
        if self.states is not None:
            params["states"] = self.states
        if self.variant != "refined":
            params["variant"] = self.variant
        return params | self.set


class PredictJob(RunOptions):
    kind: Literal["predict"]
    job: str
    input: str
    new_only: bool = option(False, "Take only the files whose content this job has not labelled.", "")
    reading: dict[str, Any] = {}  # Reading options that differ from the fit's.

    @model_validator(mode="before")
    @classmethod
    def _gather_reading(cls, given: dict[str, Any]) -> dict[str, Any]:
        reading = {name: given[name] for name in given.keys() & ReadOptions.model_fields.keys() - {"kind", "input"}}
        rest = {name: value for name, value in given.items() if name not in reading}
        return rest | {"reading": given.get("reading", {}) | reading}

    @property
    def name(self) -> str:
        return self.job


Job = FitJob | PredictJob


def explain(error: ValidationError) -> str:
    """Pydantic's first complaint, in one line."""
    problems = error.errors()
    first = problems[0]
    name = ".".join(map(str, first["loc"][: 2 if first["loc"][:1] == ("schedule",) else 1]))
    same = [item["msg"] for item in problems if item["loc"][:1] == first["loc"][:1]]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    if first["type"] == "extra_forbidden":
        return f"there is no option {name!r}"
    if first["type"] == "missing":
        return f"{name!r} is missing"
    wanted = " or ".join(map(wanted_value, same))
    return f"{name} is {first['input']!r}, but should be {wanted}"


def anchored(place: str, folder: Path) -> str:
    return place if scheme_of(place) else os.path.normpath(folder.resolve() / Path(place).expanduser())


def parse_job(options: dict[str, Any], folder: Path) -> Job:
    """Relative paths start at `folder`."""
    if options.get("kind") not in ("curves", "points", "segment", "predict"):
        raise InputError(f"kind is {options.get('kind')!r}, but should be curves, points, segment or predict")
    named = {"db": DEFAULT_DB} | {name.replace("-", "_"): value for name, value in options.items()}
    passwords: Passwords = {}
    for name in PATH_OPTIONS:
        if not isinstance(place := named.get(name), str) or (name, place) == ("input", STANDARD_INPUT):
            continue
        named[name], typed = split_passwords(anchored(place, folder))
        passwords |= {named[name]: typed} if typed else {}
        if re.search(r"(^|[\s;])password\s*=", place, re.IGNORECASE):
            raise InputError(
                f"the {name} seems to hold a password: write an address as postgresql://USER@HOST/DATABASE"
            )
    try:
        job = (PredictJob if named["kind"] == "predict" else FitJob).model_validate(named)
    except ValidationError as error:
        raise InputError(hide_passwords(explain(error))) from None
    job._passwords = passwords
    return job


def load_job(path: Path, **overrides: Any) -> Job:
    try:
        return parse_job(tomllib.loads(path.read_text(encoding="utf-8-sig")) | overrides, path.parent)
    except OSError as error:
        raise InputError(f"cannot read the job file {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
