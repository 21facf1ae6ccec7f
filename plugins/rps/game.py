"""PettingZoo's rock-paper-scissors as a plugin."""

from typing import Any

import numpy as np
import pettingzoo

from marl import EnvPlugin, GameSpec
from marl_plugins.rps.rules import outcomes, throw_count, throw_names, whole_number
from marl_plugins.rps.twin import RpsTwin

MAX_ROUNDS = 1_000_000


# As upstream has them.
DEFAULTS = {"num_actions": 3, "max_cycles": 15, "render_mode": None, "screen_height": 800}


def _sizes(**kwargs: Any) -> tuple[int, int]:
    """The numbers of throws and of rounds."""
    given = DEFAULTS | kwargs
    return (
        throw_count("env.kwargs.num_actions", given["num_actions"]),
        whole_number("env.kwargs.max_cycles", given["max_cycles"], 1, MAX_ROUNDS),
    )


def _make(
    render_mode: str | None = None, screen_height: Any = DEFAULTS["screen_height"], **sizes: Any
) -> Any:
    num_actions, rounds = _sizes(**sizes)
    height = whole_number("env.kwargs.screen_height", screen_height, 50, 4000)
    return pettingzoo.make(
        "parallel",
        "classic/rps-v2",
        num_actions=num_actions,
        max_cycles=rounds,
        render_mode=render_mode,
        # Upstream allocates its screen at every reset, even if it never draws.
        screen_height=height if render_mode else 1,
    )


def _twin(spec: GameSpec, size: int, rng: np.random.Generator, **kwargs: Any) -> RpsTwin:
    return RpsTwin(spec, size, rng, *_sizes(**kwargs))


def _payoffs(**kwargs: Any) -> np.ndarray:
    table = outcomes(_sizes(**kwargs)[0])
    return np.stack([table, table.T])


def _keys(**kwargs: Any) -> dict[tuple[str, ...], int]:
    keys = "1234567890abcdefghijklmnop"[: _sizes(**kwargs)[0]]
    return {(key,): throw for throw, key in enumerate(keys)}


def _advice(config: Any) -> str | None:
    others = config.players or config.teacher or config.competition.name != "none"
    if others or not config.evaluation.episodes:
        return None
    return (
        "Both players learn, and nobody can beat the random play that they start with, so the "
        "score will stay near 0. To see it rise, give one seat a habit to find: add "
        "players.player_1=cycle, or run experiment=rps for seven opponents."
    )


rps = EnvPlugin(
    make=_make,
    arguments=lambda: DEFAULTS,
    twin=_twin,
    teams=lambda agents: {agent: [agent] for agent in agents},
    # Upstream's state holds the move that the first player has made and the second has not seen.
    use_state=False,
    has_winner=True,
    payoffs=_payoffs,
    action_names=lambda **kwargs: throw_names(_sizes(**kwargs)[0]),
    keys=_keys,
    opponent="ensemble",
    interchangeable=True,
    advice=_advice,
    defaults={"stop": {"env_steps": 200_000}},
)
