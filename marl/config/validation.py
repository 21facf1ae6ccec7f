"""Plain data to typed dataclasses by pydantic, with a short error for whatever does not fit.

pydantic is imported when something is first checked, so that `marl --help` stays quick.
"""

import contextlib
import dataclasses
import functools
import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from marl.errors import UserError, unknown
from marl.references import Secret

T = TypeVar("T")

# For the first word of the type of pydantic's error.
WANTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "string": "text",
    "path": "a path",
}


@dataclasses.dataclass(frozen=True)
class Range:
    """Bounds for a number in a settings dataclass: `lr: Annotated[float, Range(above=0)]`."""

    least: float | None = None
    most: float | None = None
    above: float | None = None

    def check(self, key: str, value: float) -> None:
        if self.above is not None and value <= self.above:
            raise UserError(f"{key} must be above {self.above:,}, not {value}.")
        if self.least is not None and value < self.least:
            raise UserError(f"{key} must be at least {self.least:,}, not {value}.")
        if self.most is not None and value > self.most:
            raise UserError(f"{key} must be at most {self.most:,}, not {value}.")

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        def within(value: float | None) -> float | None:
            try:
                if value is not None:
                    self.check("", value)
            except UserError as error:
                raise ValueError(str(error).strip()) from None
            return value

        return core_schema.no_info_after_validator_function(within, handler(source))


Positive = Annotated[float, Range(above=0)]
NonNegative = Annotated[float, Range(least=0)]
Fraction = Annotated[float, Range(0, 1)]
LearningRate = Annotated[float, Range(above=0, most=10)]
Count = Annotated[int, Range(least=1)]
Seed = Annotated[int, Range(0, 2**63 - 1)]
MAX_EPISODES = 1_000_000
Episodes = Annotated[int, Range(1, MAX_EPISODES)]


def build(kind: type[T], data: Any, key: str = "", beside: Iterable[str] = ()) -> T:
    """Check `data` against a dataclass or a type and convert it.

    Errors call it `key`, and suggest the names `beside` it as well as its own for an unknown key.
    """
    from pydantic import ValidationError

    try:
        return _validator(kind).validate_python([data])[0]  # type: ignore[arg-type]
    except ValidationError as failure:
        errors = [(_place(error, data), error) for error in failure.errors(include_url=False)]
    # A mistyped key explains a missing one. Of a union's errors, the deepest is the one meant.
    errors.sort(key=lambda one: one[1]["type"] != "unexpected_keyword_argument")
    place = errors[0][0]
    rivals = [one for one in errors if one[0][: len(place)] == place]
    place, error = max(rivals, key=lambda one: (len(one[0]), not one[1]["type"].endswith("_type")))
    prefix = f"{key}." if key else ""
    known = [*keys(kind, prefix), *(prefix + name for name in beside)] if _is_settings(kind) else []
    raise _explained(error, ".".join(filter(None, [key, *place])), known)


def keys(kind: type, prefix: str = "") -> dict[str, Any]:
    """Every dotted key of a settings dataclass, with its type."""
    found: dict[str, Any] = {}
    for name, hint in typing.get_type_hints(kind).items():
        if _is_settings(hint):
            found |= keys(hint, f"{prefix}{name}.")
        else:
            found[prefix + name] = hint
    return found


def defaults(kind: Any) -> dict[str, Any]:
    """The default of each field of a settings dataclass that has one, as nested plain data."""
    found = {}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.default is not dataclasses.MISSING:
            found[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            found[field.name] = field.default_factory()
        elif dataclasses.is_dataclass(field.type):
            found[field.name] = defaults(field.type)
    return {
        name: dataclasses.asdict(value) if _is_settings(type(value)) else value
        for name, value in found.items()
    }


def flat(
    config: Mapping[Any, Any],
    prefix: str = "",
    enters: Callable[[str, Mapping[Any, Any]], bool] = lambda key, section: True,
    spelt: Callable[[Any], str] = str,
) -> dict[str, Any]:
    """A nested config by its dotted keys. A section that is empty, or not entered, is a value."""
    found: dict[str, Any] = {}
    for name, value in config.items():
        key = prefix + spelt(name)
        nested = isinstance(value, Mapping) and value and enters(key, value)
        found |= flat(value, f"{key}.", enters, spelt) if nested else {key: value}
    return found


def nested(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Dotted keys and their values as a nested config. Later ones win."""
    config: dict[str, Any] = {}
    for key, value in pairs:
        for name in reversed(key.split(".")):
            value = {name: value}
        config = merged(config, value)
    return config


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, at every depth."""
    result = dict(base)
    for name, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
        result[name] = merged(result[name], value) if both else value
    return result


def _is_settings(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


@functools.cache
def _validator(kind: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter
    from pydantic_core import SchemaValidator

    config = ConfigDict(arbitrary_types_allowed=True)
    # Inside a list, a plain dataclass takes this config too.
    return SchemaValidator(_as_people_type(TypeAdapter(list[kind], config=config).core_schema))


def _as_people_type(schema: Any) -> Any:
    """pydantic's schema, in which 1e6 is a count and a Path is text, but true is no number."""
    from pydantic_core import core_schema

    if isinstance(schema, list | tuple):
        return type(schema)(map(_as_people_type, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {k: v if k == "default" else _as_people_type(v) for k, v in schema.items()}
    match schema.get("type"):
        case "dataclass-args":
            return schema | {"extra_behavior": "forbid"}
        case "bool":
            return schema | {"strict": True}
        case "int":
            return core_schema.no_info_before_validator_function(_whole, schema)
        case "float":
            finite = schema | {"allow_inf_nan": False}
            return core_schema.no_info_before_validator_function(_not_a_bool, finite)
        case "str":
            return core_schema.no_info_wrap_validator_function(_text, schema)
    return schema


def _not_a_bool(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _whole(value: Any) -> Any:
    with contextlib.suppress(ValueError):
        if type(value) in (str, float) and not str(value).isdecimal() and float(value) % 1 == 0:
            return int(float(value))
    return _not_a_bool(value)


def _text(value: Any, check: Callable[[Any], str]) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    text = check(str(value) if type(value) in (int, float) else value)
    # pydantic gives back a plain str, which would be stored in clear.
    return Secret(text, value.reference) if isinstance(value, Secret) else text


def _place(error: Any, data: Any) -> list[str]:
    """The keys that lead to an error, without list indices and the names of a union's members."""
    place = []
    for part in error["loc"][1:]:
        if isinstance(data, Mapping) and part in data:
            place.append(str(part))
            data = data[part]
        elif isinstance(data, list | tuple) and isinstance(part, int) and part < len(data):
            data = data[part]
    return [*place, str(error["loc"][-1])] if error["type"] == "missing" else place


def _explained(error: Any, key: str, known: list[str]) -> UserError:
    value, kind = error["input"], error["type"]
    if kind == "unexpected_keyword_argument":
        section = key.rpartition(".")[0]
        key = next(iter(flat({key: value})))
        return unknown("key", key, [one for one in known if one.startswith(section)] or known)
    if kind == "missing":
        return UserError(f"{key} is missing. Give it as {key}=VALUE.")
    if kind == "literal_error":
        choices = re.split(", | or ", error["ctx"]["expected"])
        return unknown(key, value, [choice.strip("'") for choice in choices])
    if kind in ("list_type", "tuple_type"):
        return UserError(f"{key} must be a list, as in {key}=[{value}].")
    if kind in ("dict_type", "dataclass_type"):
        return UserError(f"{key} holds keys, not the value {value!r}. Write {key}.KEY=VALUE.")
    if wanted := WANTED.get(kind.partition("_")[0]):
        return UserError(f"{key} must be {wanted}, not {value!r}.")
    if kind == "value_error" and str(error["ctx"]["error"]).startswith("must be"):
        return UserError(f"{key} {error['ctx']['error']}")
    return UserError(f"{key or 'The settings'}: {error['msg'].removeprefix('Value error, ')}.")
