"""From a game's name and kind to its plugin."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from marl import EnvPlugin
from marl_plugins.atari import cartridge, controls
from marl_plugins.atari.settings import Preprocessing

# Sized for 2 cores.
DEFAULTS: dict[str, Any] = {
    "algorithm": {
        "ppo": {"num_envs": 8, "batch_env_steps": 1024, "lr": 2.5e-4, "clip": 0.1},
        "off_policy": {"num_envs": 8, "batch_env_steps": 256, "batch_size": 32, "lr": 2.5e-4},
    },
    "stop": {"env_steps": 100_000},
    "evaluation": {"episodes": 2, "every_env_steps": 50_000},
}
# Where untrained players need over 9,000 frames for an episode, one evaluation in training, of
# six episodes, would take longer than a short run does.
LONG_EPISODES = {"defaults": DEFAULTS | {"evaluation": {"episodes": 0}}, "episodes": 2}
# A run of this many env steps is no newcomer's first try.
ENOUGH_STEPS = 10_000_000


def advice(recipe: str, config: Any) -> str | None:
    """What to expect of a short run that has nothing to help it, and then the `recipe`."""
    env, seen = config.env, config.env.preprocessing
    helped = config.teacher or config.warm_start or env.controller or seen.get("shaping")
    if helped or seen.get("view") == "maze" or (config.stop.env_steps or 0) >= ENOUGH_STEPS:
        return None
    return (
        f"From pixels and rewards alone, {env.name} takes tens of millions of steps to learn, so "
        f"do not expect this run to improve. {recipe}"
    ).strip()


def each_alone(agents: Sequence[str]) -> dict[str, list[str]]:
    return {agent.removesuffix("_0"): [agent] for agent in agents}


def two_sides(agents: Sequence[str]) -> dict[str, Sequence[str]]:
    """With four players, the third joins the first and the fourth the second."""
    return {"first": agents[0::2], "second": agents[1::2]}


def together(agents: Sequence[str]) -> dict[str, Sequence[str]]:
    return {"player": agents}


def plugin(game: str, **differences: Any) -> EnvPlugin:
    """A contest of two sides, unless `differences` has other fields of `EnvPlugin`."""
    fields: dict[str, Any] = {
        "make": partial(_make, game),
        "arguments": partial(cartridge.arguments, game),
        "preprocessing": Preprocessing,
        "groups": together,
        "teams": two_sides,
        "has_winner": True,
        "seeded": True,
        "action_names": lambda **kwargs: controls.action_names(_joystick(game, **kwargs)),
        "keys": lambda **kwargs: controls.keys(_joystick(game, **kwargs)),
        "episodes": 10,
        # Every game ends by itself, at max_cycles.
        "max_episode_steps": 1_000_000,
        "defaults": DEFAULTS,
        "advice": partial(advice, ""),
    }
    return EnvPlugin(**fields | differences)


def _make(game: str, preprocessing: Preprocessing, **kwargs: Any) -> Any:
    # SuperSuit and the emulator are loaded only once a game is played.
    cartridge.require_emulator()
    from marl_plugins.atari.env import AtariEnv

    return AtariEnv(game, preprocessing, **kwargs)


def _joystick(game: str, **kwargs: Any) -> list[int]:
    return cartridge.load(game, **kwargs).action_mapping.tolist()
