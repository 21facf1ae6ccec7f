"""Makes a game's envs as a config asks: its plugin, arguments, preprocessing and wrappers."""

import re
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from marl import registry
from marl.config import validation
from marl.config.arguments import check_arguments, required
from marl.config.env import EnvConfig
from marl.envs.batched import BatchedEnv
from marl.envs.declared_types import as_declared, declared
from marl.envs.faults import Faults
from marl.envs.game_code import GameCode, seed_from
from marl.envs.interfaces import as_pettingzoo, is_adapter
from marl.envs.interfaces.gymnasium_registry import make_registered, registered_maker
from marl.envs.interfaces.rllib_env import EnvContext, takes_context
from marl.envs.plugin import EnvPlugin, as_plugin, parameters
from marl.errors import UserError, unknown


class EnvMaker:
    """The part of a `Game` that finds its code and calls it, and knows nothing of how it plays."""

    def __init__(self, config: EnvConfig, faults: Faults) -> None:
        chosen = {"env.factory": config.factory, "env.id": config.id, "env=NAME": config.name}
        given = [key for key, name in chosen.items() if name]
        if not given:
            raise UserError("No game is chosen. Add env=NAME; `marl list` shows the names.")
        if len(given) > 1:
            raise UserError(f"{given[1]} and {given[0]} both choose a game. Give only one.")
        self.name, self.config, self.faults = str(chosen[given[0]]), config, faults
        self._folder = Path.cwd()
        # Each process imports the plugin for itself, unless it was handed over in Python.
        self._object = registry.objects.get(self.name)
        self._last_made: Any = None

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key not in ("_entry", "plugin")}
        return kept | {"_last_made": None}

    @cached_property
    def plugin(self) -> EnvPlugin:
        plugin = as_plugin(self._entry, self.name)
        if plugin.for_kwargs is None:
            return plugin
        check_arguments(self.config.kwargs, plugin.for_kwargs, owner=self.name)
        return as_plugin(plugin.for_kwargs(**self._arguments_of(plugin)), self.name)

    @property
    def is_packaged(self) -> bool:
        """It is an installed `EnvPlugin` as its author has checked it, with no wrappers."""
        installed = self.config.name is not None and isinstance(self._entry, EnvPlugin)
        return installed and not self.config.wrappers

    def arguments(self) -> dict[str, Any]:
        """`env.kwargs` for one call of the game's code, in the types that it declares."""
        return self._arguments_of(self.plugin)

    def make(self, **extra: Any) -> Any:
        """One reference env, preprocessed and wrapped, with `extra` added to its arguments."""
        return self._make_envs(1, 0, extra)[0]

    def make_one(self) -> Any:
        """One reference env, or a batch of one if the game is written only as arrays."""
        batched = self.plugin.batched is not None
        return self._make_batched(1, np.random.default_rng(0)) if batched else self.make()

    @cached_property
    def _entry(self) -> Any:
        if self.config.id:
            return partial(make_registered, self.config.id, self._folder)
        if self._object is not None:
            return self._object
        if self.config.factory and not registry.is_path(self.name):
            raise UserError(
                f"env.factory={self.name} names no function. "
                "Write MODULE:NAME or path/to/file.py:NAME."
            )
        if self.config.name:
            return registry.load("env", self.name)
        with GameCode(self.name):
            return registry.load("env", self.name, self._folder)

    def _arguments_of(self, plugin: EnvPlugin) -> dict[str, Any]:
        taker = plugin.make or plugin.batched or plugin.for_kwargs
        if self.config.id:
            taker = registered_maker(self.config.id, self._folder)
        return as_declared(self.config.kwargs, taker if self.config.declared_types else None)

    def _preprocessing(self) -> tuple[Any, ...]:
        """The plugin's preprocessing settings, as the arguments that go before the game's own."""
        kind, given = self.plugin.preprocessing, self.config.preprocessing
        if kind is None and given:
            raise UserError(
                f"{self.name} has no preprocessing, so remove env.preprocessing.{min(given)}. "
                "The game's own arguments go under env.kwargs."
            )
        return () if kind is None else (validation.build(kind, given, "env.preprocessing"),)

    def _make_envs(self, count: int, seed: int, extra: Mapping[str, Any]) -> list[Any]:
        """Reference envs, as PettingZoo envs."""
        name, plugin, controller = self.name, self.plugin, self.config.controller
        if controller is not None and controller not in plugin.controllers:
            raise unknown(f"controller of {name}", controller, plugin.controllers)
        if plugin.make is None:
            raise UserError(
                f"{name} is played only as arrays, so there is no PettingZoo env for this. "
                "It can be trained, evaluated, filmed and played."
            )
        make = plugin.make if controller is None else plugin.controllers[controller]
        with GameCode(name, seed):
            return [self._make_env(make, self.arguments() | dict(extra)) for _ in range(count)]

    def _make_env(self, make: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
        leading = self._preprocessing()
        if takes_context(make, kwargs):
            leading, kwargs = (EnvContext(kwargs),), {}
        env = self._construct(make, leading, kwargs)
        for entry in self.config.wrappers:
            env = self._wrap(env, entry)
        env = as_pettingzoo(env, self.name, self.faults)
        self._require_new(env.unwrapped)
        return env

    def _make_batched(self, size: int, rng: np.random.Generator) -> BatchedEnv:
        make = self.plugin.batched
        assert make is not None
        self._preprocessing()
        if self.config.wrappers:
            raise UserError(f"{self.name} has no PettingZoo env to wrap. Remove env.wrappers.")
        if self.config.metrics:
            raise UserError(
                f"{self.name} is played as arrays, and has no infos to reduce. Remove env.metrics."
            )
        if list(parameters(make))[:1] == ["spec"]:
            raise UserError(
                f"{self.name} takes a spec, as a twin does. To stand alone, take (size, rng) and "
                "give BatchedEnv the spec marl.GameSpec.of(observation_spaces, action_spaces)."
            )
        with GameCode(self.name, seed_from(rng)):
            batch = self._construct(make, (size, rng), self.arguments())
        if not isinstance(batch, BatchedEnv) or getattr(batch, "size", None) != size:
            raise UserError(
                f"{self.name} did not make a BatchedEnv of {size} copies. "
                "Call super().__init__(spec, size, rng) with the size that it is given."
            )
        self._require_new(batch)
        return batch

    def _require_new(self, env: Any) -> None:
        if env is self._last_made:
            self.faults.refuse(
                "copies",
                f"{self.name} returns the same instance each time, so all copies share one game.",
                "Make a new env in each call.",
            )
        self._last_made = env

    def _construct(
        self, make: Callable[..., Any], leading: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        """Call a game's factory. If it fails because of the user's arguments, say so."""
        name, plugin = self.name, self.plugin
        accepted = list(plugin.arguments()) if plugin.arguments else plugin.make or make
        check_arguments(kwargs, accepted, owner=name, skip=len(leading))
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
            raise UserError(
                f"{name} refused {given}: {_reason(error)}\nChange env.kwargs."
            ) from error

    def _wrap(self, env: Any, entry: str | Mapping[str, Any]) -> Any:
        options = {"wrapper": entry} if isinstance(entry, str) else dict(entry)
        path = options.pop("wrapper", None)
        wrapper = registry.load("wrapper", path, self._folder) if isinstance(path, str) else None
        if not callable(wrapper):
            raise UserError(
                f"{entry} in env.wrappers names no wrapper. "
                "Write MODULE:NAME, or {wrapper:MODULE:NAME,OPTION:VALUE}."
            )
        check_arguments(options, wrapper, owner=str(path), key="env.wrappers[]", skip=1)
        taker = wrapper if self.config.declared_types else None
        options = as_declared(options, taker, "env.wrappers[]")
        try:
            wrapped = self._apply(wrapper, env, options)
        except (TypeError, ValueError, AssertionError) as error:
            raise UserError(
                f"The wrapper {path} refused {self.name}: {_reason(error)}\nChange env.wrappers."
            ) from error
        if wrapped is None:
            raise UserError(f"The wrapper {path} returned nothing. Return the wrapped env.")
        return wrapped

    def _apply(self, wrapper: Callable[..., Any], env: Any, options: Mapping[str, Any]) -> Any:
        """Gymnasium's wrappers and a game's own adapter take `env` as is, others as PettingZoo."""
        kind = wrapper if isinstance(wrapper, type) else None
        if kind and (is_adapter(kind) or issubclass(kind, gymnasium.Wrapper)):
            return wrapper(env, **options)
        try:
            converted = as_pettingzoo(env, self.name, self.faults)
        except UserError:
            return wrapper(env, **options)
        if kind or converted is env:
            return wrapper(converted, **options)
        # A function shows what it is for only by what it makes.
        with suppress(AttributeError, TypeError):
            wrapped = wrapper(converted, **options)
            if wrapped is converted or not is_adapter(type(wrapped)):
                return wrapped
        return wrapper(env, **options)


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


def _reason(error: Exception) -> str:
    """What a piece of code said, or if it did not mean to raise, also where it failed."""
    text, place = " ".join(str(error).split()) or type(error).__name__, _place(error)
    return text if _is_meant(error) else f"{text} ({place.filename}, line {place.lineno})"


def _place(error: Exception) -> traceback.FrameSummary:
    return traceback.extract_tb(error.__traceback__)[-1]


def _is_meant(error: Exception) -> bool:
    return bool(re.match(r"(raise|assert)\b", _place(error).line or ""))
