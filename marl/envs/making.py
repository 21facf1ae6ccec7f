"""Makes one env from a plugin and a config: its arguments, its preprocessing and its wrappers."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
from pettingzoo import AECEnv, ParallelEnv

from marl import registry
from marl.config import validation
from marl.config.arguments import check_arguments
from marl.config.env import EnvConfig
from marl.envs.interfaces import as_pettingzoo, is_adapter
from marl.envs.interfaces.rllib_env import EnvContext, takes_context
from marl.envs.plugin import EnvPlugin, parameter_names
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
    kwargs = config.kwargs | dict(extra)
    leading = preprocessing(name, plugin, config)
    if takes_context(make, kwargs):
        leading, kwargs = (EnvContext(kwargs),), {}
    elif plugin.arguments is not None:
        check_arguments(kwargs, list(plugin.arguments()), owner=name)
    else:
        check_arguments(kwargs, plugin.make, owner=name, skip=len(leading))
    env = construct(name, make, leading, kwargs)
    for entry in config.wrappers:
        env = _wrap(env, entry, name, folder)
    return as_pettingzoo(env, name)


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
    """Call a game's factory. If it objects and the user gave arguments, they are the cause."""
    try:
        return make(*leading, **kwargs)
    except KeyError as error:
        if not (leading and isinstance(leading[0], EnvContext)):
            raise
        key = error.args[0]
        raise UserError(f"{name} needs {key!r}. Give it as env.kwargs.{key}=VALUE.") from error
    except (TypeError, ValueError, AssertionError) as error:
        if not kwargs:
            raise
        stray = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if stray and stray[1] in kwargs:
            known = _arguments_beside(make) - {stray[1]}
            raise unknown(f"argument of {name}", stray[1], known) from error
        given = " ".join(f"{key}={value}" for key, value in kwargs.items())
        raise UserError(f"{name} refused {given}: {_reason(error)}\nChange env.kwargs.") from error


def _arguments_beside(make: Callable[..., Any]) -> set[str]:
    """For a factory that forwards **kwargs: the arguments of the env classes in its module."""
    module = sys.modules.get(getattr(make, "__module__", ""))
    return {
        name
        for kind in (vars(module).values() if module else ())
        if isinstance(kind, type) and issubclass(kind, ParallelEnv | AECEnv)
        for name in parameter_names(kind)
        if name not in ("args", "kwargs")
    }


def _wrap(env: Any, entry: str | Mapping[str, Any], name: str, folder: Path) -> Any:
    options = {"wrapper": entry} if isinstance(entry, str) else dict(entry)
    path = options.pop("wrapper", None)
    if not isinstance(path, str) or not callable(wrapper := registry.load("wrapper", path, folder)):
        raise UserError(
            f"{entry} in env.wrappers names no wrapper. "
            "Write MODULE:NAME, or {wrapper:MODULE:NAME,OPTION:VALUE}."
        )
    check_arguments(options, wrapper, owner=path, key="env.wrappers[]", skip=1)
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
    return " ".join(str(error).split()) or type(error).__name__
