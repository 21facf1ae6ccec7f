"""Makes one env from a plugin and a config: its arguments, its preprocessing and its wrappers."""

import re
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium

from marl import registry
from marl.config import validation
from marl.config.arguments import check_arguments, required
from marl.config.env import EnvConfig
from marl.envs.declared_types import as_declared, declared
from marl.envs.interfaces import as_pettingzoo, is_adapter
from marl.envs.interfaces.gymnasium_tuple import registered_maker
from marl.envs.interfaces.rllib_env import EnvContext, takes_context
from marl.envs.plugin import EnvPlugin
from marl.errors import UserError, unknown


def make_reference(
    name: str, plugin: EnvPlugin, config: EnvConfig, folder: Path, extra: Mapping[str, Any]
) -> Any:
    """A reference env as a PettingZoo env. Call it as game code."""
    if config.controller is not None and config.controller not in plugin.controllers:
        raise unknown(f"controller of {name}", config.controller, plugin.controllers)
    make = plugin.make if config.controller is None else plugin.controllers[config.controller]
    if make is None or plugin.make is None:
        raise UserError(
            f"{name} is played only as arrays, so there is no PettingZoo env for this. "
            "It can be trained, evaluated and filmed."
        )
    kwargs = arguments(plugin, config, folder, extra)
    leading = preprocessing(name, plugin, config)
    if takes_context(make, kwargs):
        leading, kwargs = (EnvContext(kwargs),), {}
    elif plugin.arguments is not None:
        check_arguments(kwargs, list(plugin.arguments()), owner=name)
    else:
        check_arguments(kwargs, plugin.make, owner=name, skip=len(leading))
    env = construct(name, make, leading, kwargs)
    for entry in config.wrappers:
        env = _wrap(env, entry, name, folder, config.declared_types)
    return as_pettingzoo(env, name)


def arguments(
    plugin: EnvPlugin, config: EnvConfig, folder: Path, extra: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`env.kwargs` for one call of the game's code, in the types that the game declares."""
    taker: Any = plugin.make or plugin.batched or plugin.for_kwargs
    if config.id:
        taker = registered_maker(config.id, folder)
    return as_declared(config.kwargs, taker if config.declared_types else None) | dict(extra or {})


def preprocessing(name: str, plugin: EnvPlugin, config: EnvConfig) -> tuple[Any, ...]:
    """The plugin's preprocessing settings, as the arguments that go before the game's own."""
    if plugin.preprocessing is not None:
        return (validation.build(plugin.preprocessing, config.preprocessing, "env.preprocessing"),)
    if config.preprocessing:
        raise UserError(
            f"{name} has no preprocessing, so remove env.preprocessing.{min(config.preprocessing)}."
            " The game's own arguments go under env.kwargs."
        )
    return ()


def construct(
    name: str, make: Callable[..., Any], leading: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Any:
    """Call a game's factory. If it fails because of the user's arguments, say so."""
    try:
        return make(*leading, **kwargs)
    except KeyError as error:
        if not (leading and isinstance(leading[0], EnvContext)):
            raise
        key = error.args[0]
        raise UserError(f"{name} needs {key!r}. Give it as env.kwargs.{key}=VALUE.") from error
    except (TypeError, ValueError, AssertionError) as error:
        stray = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if stray and stray[1] in kwargs:
            known = declared(make).keys() - {stray[1]}
            raise unknown(f"argument of {name}", stray[1], known) from error
        if not _arguments_are_the_cause(error, make, leading, kwargs):
            raise
        given = " ".join(f"{key}={value}" for key, value in kwargs.items())
        raise UserError(f"{name} refused {given}: {_reason(error)}\nChange env.kwargs.") from error


def _arguments_are_the_cause(
    error: Exception, make: Callable[..., Any], leading: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> bool:
    """Not if the factory fails in the same way with only the arguments that it must have."""
    needed = {name: kwargs[name] for name in required(make, len(leading)) if name in kwargs}
    if len(needed) < len(kwargs):
        try:
            env = make(*leading, **needed)
        except Exception as again:
            same_words = str(again) == str(error) or not _is_meant(error)
            if type(again) is not type(error) or _place(again) != _place(error) or not same_words:
                return True
        else:
            with suppress(Exception):
                env.close()
            return True
    return bool(needed) and _is_meant(error)


def _wrap(env: Any, entry: str | Mapping[str, Any], name: str, folder: Path, typed: bool) -> Any:
    options = {"wrapper": entry} if isinstance(entry, str) else dict(entry)
    path = options.pop("wrapper", None)
    if not isinstance(path, str) or not callable(wrapper := registry.load("wrapper", path, folder)):
        raise UserError(
            f"{entry} in env.wrappers names no wrapper. "
            "Write MODULE:NAME, or {wrapper:MODULE:NAME,OPTION:VALUE}."
        )
    check_arguments(options, wrapper, owner=path, key="env.wrappers[]", skip=1)
    options = as_declared(options, wrapper if typed else None, "env.wrappers[]")
    try:
        wrapped = _apply(wrapper, env, options, name)
    except (TypeError, ValueError, AssertionError) as error:
        raise UserError(
            f"The wrapper {path} refused {name}: {_reason(error)}\nChange env.wrappers."
        ) from error
    if wrapped is None:
        raise UserError(f"The wrapper {path} returned nothing. Return the wrapped env.")
    return wrapped


def _apply(wrapper: Callable[..., Any], env: Any, options: Mapping[str, Any], name: str) -> Any:
    """Gymnasium's wrappers and a game's own adapter take `env` as it is, others as PettingZoo."""
    kind = wrapper if isinstance(wrapper, type) else None
    if kind and (is_adapter(kind) or issubclass(kind, gymnasium.Wrapper)):
        return wrapper(env, **options)
    try:
        converted = as_pettingzoo(env, name)
    except UserError:
        return wrapper(env, **options)
    if kind or converted is env:
        return wrapper(converted, **options)
    # A function shows what it is for only by what it makes.
    with suppress(AttributeError, TypeError):
        if not is_adapter(type(wrapped := wrapper(converted, **options))) or wrapped is converted:
            return wrapped
    return wrapper(env, **options)


def _reason(error: Exception) -> str:
    """What a piece of code said, or if it did not mean to raise, also where it failed."""
    text, place = " ".join(str(error).split()) or type(error).__name__, _place(error)
    return text if _is_meant(error) else f"{text} ({place.filename}, line {place.lineno})"


def _place(error: Exception) -> traceback.FrameSummary:
    return traceback.extract_tb(error.__traceback__)[-1]


def _is_meant(error: Exception) -> bool:
    return bool(re.match(r"(raise|assert)\b", _place(error).line or ""))
