"""The one check of keyword arguments: a game's, a wrapper's or an opponent's."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from marl.config import validation
from marl.errors import UserError, unknown

REQUIRED = inspect.Parameter.empty


def check_arguments(
    given: Mapping[str, Any],
    accepted: Callable[..., Any] | Collection[str],
    types: Mapping[str, Any] | None = None,
    *,
    owner: str = "this game",
    key: str = "env.kwargs",
    skip: int = 0,
) -> dict[str, Any]:
    """Keyword arguments, checked and converted, or a `UserError` that names the one at fault.

    Args:
        accepted: The function or class that will take them, a dict of their defaults, or their
            names. `skip` leaves out a function's first parameters, which the caller passes itself.
        types: Annotations as in a settings dataclass: `{"N": Annotated[int, Range(1, 100)]}`. Any
            other argument whose default is a bool or a number must then be one too, and one whose
            default is None may be None. Without `types`, only the names are checked.
        owner, key: What errors call the taker of the arguments, and their place in the config.
    """
    defaults, takes_any = defaults_of(accepted, skip)
    for name in given:
        if name not in defaults and not takes_any:
            raise unknown(f"argument of {owner}", name, defaults)
    for name, default in defaults.items():
        if default is REQUIRED and name not in given:
            raise UserError(f"{owner} needs the argument {name}. Give it as {key}.{name}=VALUE.")
    if types is None:
        return dict(given)
    checked = {}
    for name, value in given.items():
        default = defaults.get(name, ...)
        like_default = {bool: bool, int: int | float, float: int | float}.get(type(default), Any)
        hint: Any = Any if value is default is None else types.get(name, like_default)
        if hint == int | float:
            hint = int if type(value) is int else float
        checked[name] = validation.build(hint, value, f"{key}.{name}")
    return checked


def required(function: Callable[..., Any], skip: int = 0) -> list[str]:
    """The parameters with no default, after the first `skip`."""
    return [name for name, default in defaults_of(function, skip)[0].items() if default is REQUIRED]


def defaults_of(accepted: Any, skip: int = 0) -> tuple[Mapping[str, Any], bool]:
    """Each name's default, and whether other names are taken too."""
    if not callable(accepted):
        return accepted if isinstance(accepted, Mapping) else dict.fromkeys(accepted, ...), False
    try:
        parameters = list(inspect.signature(accepted).parameters.values())
    except ValueError:  # Compiled code may have no signature.
        return {}, True
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
    return {one.name: one.default for one in named[skip:]}, takes_any
