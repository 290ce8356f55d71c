"""Which options each command has, and what is said of them, for the command line and the Python functions."""

from typing import Any

from pydantic.fields import FieldInfo

from shoal.methods.registry import DEFAULT_METHODS, methods_for
from shoal.schemas.job import FitJob, PredictJob
from shoal.schemas.reading import ReadOptions

OPTIONS = PredictJob.model_fields | FitJob.model_fields
FITS = {
    "curves": "Group curves by their shape, such as meters' days or batch runs.",
    "points": "Group the rows of a table, such as customers or GPS fixes.",
    "segment": "Split one long sequence, or one per id, into phases.",
}
# A model fixes the rest: a prediction may differ from its fit only in how the input is written.
_FIXED_BY_MODEL = {"kind", "input", "values", "categories", "ignore", "by", "period", "window"}
READING_ANEW = [name for name in ReadOptions.model_fields if name not in _FIXED_BY_MODEL]


def describe_option(name: str, field: FieldInfo, kind: str) -> str:
    if name == "method":
        default = DEFAULT_METHODS.get(kind, "the one whose clusters score highest")
        return f"One of {', '.join(methods_for(kind))}. Default: {default}."
    shown = field.default not in (None, "", [], {}) and field.default is not False
    return f"{field.description} Default: {field.default}." if shown else str(field.description)


def option_names(kind: str) -> list[str]:
    def applies(field: FieldInfo) -> bool:
        extra: Any = field.json_schema_extra
        return bool(extra) and (not extra["kinds"] or kind in extra["kinds"])

    return [name for name, field in FitJob.model_fields.items() if applies(field)]
