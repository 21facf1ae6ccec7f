"""The games in Gymnasium's registry, which `env.id` names."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from marl import registry
from marl.errors import UserError


def make_registered(env_id: str, folder: Path, /, **kwargs: Any) -> Any:
    """The env that `env.id` names. Its module may also be a file."""
    name = _registered(env_id, folder)
    try:
        # Gymnasium's checker takes a list of rewards for a mistake.
        env = gymnasium.make(name, disable_env_checker=True, **kwargs)
    except gymnasium.error.Error as error:
        _refuse_old_gym(name)
        raise UserError(
            f"env.id={env_id}: {error} Write it as MODULE:ID, where MODULE registers the env."
        ) from None
    # This wrapper would only hide the env's attributes from the game's own adapter.
    return env.env if type(env) is gymnasium.wrappers.OrderEnforcing else env


def registered_maker(env_id: str, folder: Path) -> Any:
    """The class or the function that `make_registered` hands its arguments to, if it is known."""
    with suppress(gymnasium.error.Error):
        entry = gymnasium.spec(_registered(env_id, folder)).entry_point
        return load_env_creator(entry) if isinstance(entry, str) else entry
    return gymnasium.make


def _registered(env_id: str, folder: Path) -> str:
    source, _, name = env_id.rpartition(":")
    if source:
        registry.load("env", f"{source}:__name__", folder)
    return name


def _refuse_old_gym(name: str) -> None:
    # Whatever registered the env has imported that package.
    known = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if name in getattr(known, "env_specs", known) and name not in gymnasium.registry:
        raise UserError(
            f"{name} is registered with the old package gym, and env.id reads Gymnasium's games.\n"
            f"Write a function that returns gym.make({name!r}, disable_env_checker=True), and "
            "give it as env.factory=FILE.py:NAME."
        ) from None
