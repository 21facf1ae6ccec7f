"""Gives an argument the type that the game declares, where an override cannot spell that type."""

import contextlib
import copy
import enum
import inspect
import sys
import types
import typing
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from marl.envs.plugin import parameters
from marl.errors import UserError, unknown
from marl.markers import Member

FROM_A_LIST = (tuple, set, frozenset)


def as_declared(
    given: Mapping[str, Any], taker: Callable[..., Any] | None, key: str = "env.kwargs"
) -> dict[str, Any]:
    """A copy of `given` for one call of `taker`, which is free to change it.

    Where a parameter's annotation or default says so, text becomes an Enum's member or a Path, and
    a list becomes a tuple, a set or an array.
    """
    hints = declared(taker) if given and taker else {}
    return {name: _as(hints.get(name), value, f"{key}.{name}") for name, value in given.items()}


def declared(taker: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter's type. What `taker` takes as **kwargs is declared where it is passed on."""
    while isinstance(taker, partial):
        taker = taker.func
    receivers = [taker]
    if isinstance(taker, type):
        receivers = [vars(one)["__init__"] for one in taker.__mro__[:-1] if "__init__" in vars(one)]
    hints: dict[str, Any] = {}
    for function in receivers:
        taken = parameters(function).values()
        named = [one for one in taken if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
        hints = {one.name: _hint(one, function) for one in named if one.name != "self"} | hints
        if not any(one.kind is one.VAR_KEYWORD for one in taken):
            return hints
    onward = [declared(one) for one in _forwarded_to(taker)]
    for name in {name for one in onward for name in one} - hints.keys():
        kinds = tuple(one[name] for one in onward if one.get(name) is not None)
        hints[name] = typing.Union[kinds] if kinds else None  # noqa: UP007
    return hints


def _forwarded_to(factory: Any) -> list[Any]:
    """By PettingZoo's habits: the factory that it was made from, or the env classes beside it."""
    if not inspect.isfunction(factory):
        return []
    enclosed = inspect.getclosurevars(factory).nonlocals.values()
    return [one for one in enclosed if callable(one) and one is not factory] or [
        kind
        for kind in list(factory.__globals__.values())
        if isinstance(kind, type) and issubclass(kind, ParallelEnv | AECEnv | gymnasium.Env)
    ]


def _hint(parameter: inspect.Parameter, function: Any) -> Any:
    if parameter.annotation is not parameter.empty:
        holder = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
        module = sys.modules.get(getattr(function, "__module__", ""))
        names = getattr(inspect.unwrap(function), "__globals__", vars(module) if module else {})
        # An annotation may name what is imported only for a type checker.
        with contextlib.suppress(NameError, AttributeError, TypeError, SyntaxError):
            if (hint := typing.get_type_hints(holder, names)["hint"]) is not Any:
                return hint
    return None if parameter.default is parameter.empty else _like([parameter.default])


def _like(examples: Any) -> Any:
    """The type that all of some default values have, or None."""
    kinds = {type(one) for one in examples}
    kind: Any = kinds.pop() if len(kinds) == 1 else None
    if kind is dict:
        keys = _like([name for one in examples for name in one])
        values = _like([item for one in examples for item in one.values()])
        return types.GenericAlias(dict, (keys, values))
    if kind in (list, *FROM_A_LIST):
        return types.GenericAlias(kind, (_like([item for one in examples for item in one]), ...))
    return kind


def _as(hint: Any, value: Any, key: str) -> Any:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (typing.Union, types.UnionType):
        return _as(_choose(inner, value), value, key)
    if kind is typing.Literal and isinstance(inner[0], enum.Enum):
        kind = type(inner[0])
    if _is(kind, enum.Enum) and isinstance(value, str | int | float):
        return _member(kind, value, key)
    if isinstance(value, Member):
        raise UserError(
            f"{key} is {value}, and the game does not say that it takes that Enum, so no later "
            f"command could make it. Annotate the parameter with {value.partition('.')[0]}."
        )
    if _is(kind, Path) and isinstance(value, str):
        return Path(value)
    if isinstance(value, dict):
        names, items = inner if _is(kind, Mapping) and len(inner) == 2 else (None, None)
        return {_key(names, k, key): _as(items, v, f"{key}.{k}") for k, v in value.items()}
    if type(value) not in (list, *FROM_A_LIST):
        return copy.copy(value)
    if kind is np.ndarray and isinstance(value, list):
        return np.array(value)
    one_each = kind is tuple and ... not in inner and len(inner) == len(value)
    hints = inner if one_each else [inner[0] if inner else None] * len(value)
    collect = kind if kind in FROM_A_LIST and isinstance(value, list) else type(value)
    return collect(_as(one, item, key) for one, item in zip(hints, value, strict=True))


def _key(hint: Any, name: Any, key: str) -> Any:
    # A dotted override, as in prizes.0=10, can only spell a key as text.
    if hint is int and type(name) is str and name.removeprefix("-").isdecimal():
        return int(name)
    return _as(hint, name, key)


def _choose(hints: tuple[Any, ...], value: Any) -> Any:
    """Of a union: the member that takes `value` as it is, or else the first that it can become."""
    kinds = [(typing.get_origin(hint) or hint, hint) for hint in hints]
    if isinstance(value, Member):
        named = value.partition(".")[0]
        return next((h for kind, h in kinds if _is(kind, enum.Enum) and h.__name__ == named), None)
    for kind, hint in kinds:
        if kind is typing.Literal and value in typing.get_args(hint):
            return None
        if _is(type(value), kind) or (kind is float and type(value) is int):
            return hint
    wanted = (*FROM_A_LIST, np.ndarray) if isinstance(value, list) else (enum.Enum, Path)
    return next((hint for kind, hint in kinds if _is(kind, wanted)), None)


def _member(kind: Any, value: Any, key: str) -> Any:
    name = value.removeprefix(f"{kind.__name__}.") if isinstance(value, str) else None
    if name in kind.__members__:
        return kind[name]
    try:
        return kind(value)
    except ValueError:
        raise unknown(key, value, kind.__members__) from None


def _is(kind: Any, base: Any) -> bool:
    try:
        return issubclass(kind, base)
    except TypeError:  # Either may be an annotation that is no class.
        return False
