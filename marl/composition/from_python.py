"""The arguments of a Python call as the words of a command line."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from omegaconf import DictConfig

from marl import references, registry
from marl.composition import composing
from marl.composition.loader import SECTIONS, resolved
from marl.composition.sources import GROUPS
from marl.config.overrides import dotted, written
from marl.errors import UserError, notice


def words_of(*parts: Any, write: Callable[[Any, str], str] = written) -> list[str]:
    words: list[str] = []
    for part in parts:
        if isinstance(part, DictConfig):
            part = _from_hydra(part)
        if isinstance(part, Mapping):
            words += [f"{key}={write(value, key)}" for key, value in dotted(part)]
        elif isinstance(part, str):
            raise UserError(f"Give the overrides as a list: {part.split()!r}.")
        elif isinstance(part, Sequence) and all(isinstance(word, str) for word in part):
            words += part
        else:
            raise UserError(f"Give the overrides as a list of key=value or a dict, not {part!r}.")
    return words


def training_words(
    overrides: Any, env: Any, keys: Mapping[str, Any], write: Callable[[Any, str], str] = written
) -> list[str]:
    if registry.importing:
        raise UserError(
            f"{registry.importing[-1].rpartition(':')[0]} starts training when it is imported. "
            'Put that under `if __name__ == "__main__":`.'
        )
    if isinstance(overrides, DictConfig):
        # The user's own application has keys of its own.
        data, ours = _from_hydra(overrides), (*SECTIONS, *GROUPS, "sweep")
        own = [key for key in data if key.split(".")[0] not in ours]
        if own:
            notice(f"Not settings of marl's, so only kept under `extra`: {', '.join(own)}.")
        overrides = {f"++{key}" if key in own else key: value for key, value in data.items()}
    return words_of(overrides, keys, write=write) + game_words(env)


def game_words(env: Any) -> list[str]:
    if not (env is None or isinstance(env, str | Mapping)):
        # It replaces the game that the overrides chose, and keeps their env.kwargs.
        env = {"name": None, "id": None, "factory": registry.register(env)}
    return words_of({} if env is None else {"env": env})


def _from_hydra(config: DictConfig) -> dict[str, Any]:
    with composing.short_errors([]):
        data: dict[str, Any] = references.each_text(resolved(config), references.as_given)
    return data


def at(key: str, first: Any) -> Any:
    """A first argument as overrides: it is the value of `key`, unless it holds overrides itself."""
    items = first if isinstance(first, list | tuple) else [first]
    are_words = all(isinstance(one, str) and re.match(r"[+~]*[\w.]+=", one) for one in items)
    return first if are_words or isinstance(first, Mapping) else {key: first}


def split_callbacks(callbacks: Any) -> tuple[list[Any], dict[str, Any]]:
    """The objects, and the key for those that are named as on the command line."""
    given = callbacks if isinstance(callbacks, list | tuple) else [callbacks]
    named = [one for one in given if isinstance(one, str | Mapping)]
    objects = [one for one in given if not isinstance(one, str | Mapping)]
    return objects, {"callbacks": named} if named else {}
