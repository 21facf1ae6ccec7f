"""A game's arguments as plain data from which they come back exactly.

JSON, YAML and Hydra's grammar lack tuples, and some lack integer keys or infinity. Each such value
is marked where it stands, so that the data keeps its shape and its texts can still be read:

    (1, 2)      ["__tuple__", 1, 2]         math.inf      "__float__(inf)"
    {0: 10}     {"__key__(0)": 10}          Level.EASY    "__enum__(Level,EASY)"

Reading imports nothing and runs nothing, since the data may be a stranger's.
"""

import ast
import enum
import math
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any
from urllib.parse import quote, unquote

from marl.errors import UserError

MARKED = re.compile(r"__(\w+?)__\((.*)\)", re.DOTALL)
# What Hydra's grammar reads back as the same text, where a key cannot be quoted.
BARE_KEY = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_][\w.-]*", re.ASCII | re.IGNORECASE)


class Member(str):
    """An Enum's member as `Class.NAME`, until the game's own class is at hand."""


class Arguments(dict[str, Any]):
    """Keyword arguments that `files.plain` stores with markers, and that compare as stored."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and marked(self, "") == marked(other, "")

    def __ne__(self, other: object) -> bool:
        return not self == other


def arguments(given: Mapping[str, Any], key: str) -> Arguments:
    """From values with markers or without. What cannot be stored is refused."""
    try:
        return Arguments(unmarked(marked(unmarked(given), key)))
    except (ValueError, TypeError, SyntaxError, OverflowError, RecursionError) as error:
        raise UserError(f"{key} has a marked value that cannot be read: {error}.") from None


def options(given: Mapping[str, Any], key: str) -> Arguments:
    """Those of a callback, a logger or an opponent, for which no Enum's class is ever at hand."""
    if "__enum__(" in str(marked(found := arguments(given, key), key)):
        raise UserError(f"{key} holds a marked Enum, which only a game can take. Give its name.")
    return found


def marked(value: Any, key: str, for_hydra: bool = False) -> Any:
    """`value` in JSON's types. Errors call it `key`."""

    def each(items: Any) -> list[Any]:
        return [marked(item, key, for_hydra) for item in items]

    kind = type(value)
    if isinstance(value, Member):
        return f"__enum__({value.replace('.', ',', 1)})"
    if isinstance(value, enum.Enum) and value.name in kind.__members__:
        return f"__enum__({kind.__name__},{value.name})"
    if kind.__module__ == "numpy" and value.dtype.kind in "biufU":
        if kind.__name__ != "ndarray":
            return marked(value.item(), key)
        dtype = "str" if value.dtype.kind == "U" else value.dtype.name
        return ["__array__", dtype, list(value.shape), *each(value.ravel().tolist())]
    if value is None or kind in (bool, int) or isinstance(value, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else f"__float__({value})"
    if isinstance(value, Path):
        return f"__path__({value})"
    if kind is list or kind.__name__ == "ListConfig":
        return each(value)
    if kind is tuple:
        return ["__tuple__", *each(value)]
    if kind in (set, frozenset):
        return [f"__{kind.__name__}__", *sorted(each(value), key=repr)]
    if kind is range:
        return ["__range__", value.start, value.stop, value.step]
    if kind in (dict, Arguments, OrderedDict, MappingProxyType) or kind.__name__ == "DictConfig":
        if len(set(map(str, value))) < len(value):
            raise UserError(f"{key} has two keys that are spelt alike. Keep one of them.")
        return {
            _marked_key(name, key, for_hydra): marked(item, f"{key}.{name}", for_hydra)
            for name, item in value.items()
        }
    raise UserError(
        f"{key} holds a value of type {kind.__name__}, which cannot be stored with the run. "
        "Give numbers, text, paths, Enums, arrays or collections of them, or make it in a factory."
    )


def unmarked(data: Any) -> Any:
    """The value that `marked` was given, but with a `Member` for each Enum's member."""
    if isinstance(data, dict):
        # A dotted override spells the key 0 as text. It changes that entry, and adds no other.
        names: dict[str, Any] = {}
        values = {}
        for written, item in data.items():
            name = _single(written, _KEYS)
            if isinstance(names.get(str(name), ""), str):
                names[str(name)] = name
            values[str(name)] = unmarked(item)
        return {names[spelt]: item for spelt, item in values.items()}
    if isinstance(data, list):
        items = [unmarked(item) for item in data]
        collect = _COLLECTIONS.get(items[0]) if items and isinstance(items[0], str) else None
        return items if collect is None else collect(items[1:])
    return _single(data, _VALUES)


def as_typed(text: str) -> str:
    """A stored key or value's text as an override would spell it, to compare and to show."""
    text = re.sub(r"__enum__\(\w+,(\w+)\)", r"\1", re.sub(r'"__tuple__",?', "", text))
    return re.sub(r"^__(?:key|path)__\((.*)\)$", r"\1", text)


def _single(data: Any, readers: Mapping[str, Callable[[str], Any]]) -> Any:
    found = MARKED.fullmatch(data) if isinstance(data, str) else None
    return readers[found[1]](found[2]) if found and found[1] in readers else data


def _marked_key(name: Any, key: str, for_hydra: bool) -> str:
    if isinstance(name, str) and not isinstance(name, Member | enum.Enum):
        bare = not for_hydra or BARE_KEY.fullmatch(name) or MARKED.fullmatch(name)
        return name if bare else f"__text__({_quoted(name)})"
    if isinstance(plain := marked(name, key), str):
        return plain
    literal = repr(unmarked(plain))
    if not re.fullmatch(r"([-+\d.e(), ]|None|True|False|'[\w -]*')+", literal, re.ASCII) or any(
        "__enum__" in str(part) for part in (plain if isinstance(plain, list) else ())
    ):
        raise UserError(
            f"{key} has the key {name!r}, which cannot be stored with the run. "
            "Use text, a number, an Enum, or a tuple of numbers and plain words."
        )
    # Hydra's grammar has no quotes in a key.
    return f"__key__({literal.replace(chr(39), '*')})"


def _quoted(text: str) -> str:
    return quote(text, safe="").replace("~", "%7E")


def _text(quoted: str) -> str:
    # Only one spelling is read, so that a key cannot hide a word from the rule of trust.
    if _quoted(unquote(quoted)) != quoted:
        raise ValueError(quoted)
    return unquote(quoted)


def _key(literal: str) -> Any:
    if isinstance(name := ast.literal_eval(literal.replace("*", "'")), str):
        raise ValueError(literal)
    return name


def _array(parts: list[Any]) -> Any:
    import numpy as np

    dtype, shape, *values = parts
    if not re.fullmatch(r"bool|str|(u?int|float)\d+", dtype):
        raise ValueError(dtype)
    return np.array(values, dtype).reshape(shape)


_VALUES: dict[str, Callable[[str], Any]] = {
    "float": float,
    "path": Path,
    "enum": lambda text: Member(text.replace(",", ".", 1)),
}
# A value is never quoted, for that could hide the name of code from the rule of trust.
_KEYS = _VALUES | {"key": _key, "text": _text}
_COLLECTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "__tuple__": tuple,
    "__set__": set,
    "__frozenset__": frozenset,
    "__range__": lambda ends: range(*ends),
    "__array__": _array,
}
