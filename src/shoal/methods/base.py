"""What all methods share: checked parameters, and one path for `fit`, `--direct` and flows."""

from collections.abc import Callable
from functools import cache
from numbers import Integral
from typing import Any, Generic, Literal, Self, get_type_hints

from pydantic import TypeAdapter, ValidationError

from shoal.counts import as_range
from shoal.errors import InputError, wanted_value
from shoal.methods.results import Model
from shoal.methods.tags import Stored

# A constructor's annotations are its parameters' rules, and parse the text given to `--set`.
Variant = Literal["refined", "patent"]
RandomState = Any


@cache
def _parameter_rules(constructor: Callable[..., None]) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(constructor, include_extras=True)
    return {name: TypeAdapter(hint) for name, hint in hints.items() if name != "return"}


class Method(Generic[Model]):
    n_clusters: Any
    random_state: RandomState

    def write_model(self, model: Model) -> Stored:
        """All that prediction needs, constants too, as plain values and arrays under a tag."""
        raise NotImplementedError

    def read_model(self, stored: Stored) -> Model:
        """From any tag that a release has written for this method."""
        raise NotImplementedError

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(_parameter_rules(cls.__init__))

    @classmethod
    def parse_params(cls, params: dict[str, Any]) -> dict[str, Any]:
        """`params` as the constructor's types, or an error naming the first bad one."""
        rules, parsed = _parameter_rules(cls.__init__), {}
        for name, value in params.items():
            if name not in rules:
                raise InputError(f"the method has no parameter {name!r}; it has {', '.join(rules)}")
            try:
                parsed[name] = rules[name].validate_python(value)
            except ValidationError as error:
                wanted = " or ".join(wanted_value(item["msg"]) for item in error.errors())
                raise InputError(f"{name} is {value!r}, but should be {wanted}") from None
        return parsed

    def settings(self) -> dict[str, Any]:
        """Every parameter's value, from which `build_method` makes the same method again."""
        return {name: getattr(self, name) for name in self.parameter_names()}

    def checked(self, **changes: Any) -> Self:
        """An unfitted copy with parsed parameters and a whole-number seed."""
        params = self.parse_params(Method.settings(self))
        if "random_state" in params and not isinstance(self.random_state, Integral):
            from sklearn.utils import check_random_state  # Only estimators are given anything but a number.

            params["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        return type(self)(**params | changes)

    @property
    def seed(self) -> int:
        return int(self.random_state) % 2**32

    @property
    def counts(self) -> range:
        """The numbers of clusters that may be chosen."""
        return as_range(getattr(self, "n_clusters", "auto"))

    @property
    def count(self) -> int | None:
        """The number of clusters asked for; None if there is a choice."""
        return self.counts.start if len(self.counts) == 1 else None
