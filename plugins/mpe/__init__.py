"""The particle games of mpe2."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from marl import BatchedEnv, EnvPlugin, GameSpec
from marl_plugins.mpe import arguments, entities, twins
from marl_plugins.mpe.metrics import adversary_metrics
from marl_plugins.mpe.names import observation_names
from marl_plugins.mpe.physics import ParticleTwin

ALGORITHMS: dict[str, Any] = {
    # Episodes are cut after 25 steps, so values that look much further rest on states never seen.
    "gamma": 0.9,
    "off_policy": {"lr": 5e-3, "tau": 0.05, "reward_scale": 1.0},
    # A mixer's weights grow with the state, so it overrates those states most.
    "qmix": {"lr": 2e-3, "lr_end": 0.0, "tau": 0.02},
}
# `EnvPlugin.defaults`, for games with a twin and without.
TWIN_DEFAULTS: dict[str, Any] = {"algorithm": ALGORITHMS}
REFERENCE_DEFAULTS: dict[str, Any] = {
    "algorithm": {"ppo": {"num_envs": 16, "batch_env_steps": 1600}} | ALGORITHMS,
}

MOVES = ("stay", "left", "right", "down", "up")
ARROWS: dict[tuple[str, ...], int] = {(): 0, ("left",): 1, ("right",): 2, ("down",): 3, ("up",): 4}
MOVES_WITH_WORDS = tuple(f"{move}, say {word}" for word in range(10) for move in MOVES)
WORDS = tuple(f"say {word}" for word in range(4))


def _teams(**stems: tuple[str, ...]) -> Callable[[Sequence[str]], dict[str, list[str]]]:
    return lambda agents: {
        team: [agent for agent in agents if agent.startswith(starts)]
        for team, starts in stems.items()
    }


SIDES = _teams(adversary=("adversary",), agent=("agent",))


def _if_discrete(value: Any) -> Callable[..., Any]:
    return lambda continuous_actions=False, **_: type(value)() if continuous_actions else value


def _game(
    name: str,
    twin: type[ParticleTwin] | None = None,
    actions: Sequence[str] | None = MOVES,
    keys: Mapping[tuple[str, ...], int] | None = ARROWS,
    teams: Callable[[Sequence[str]], dict[str, list[str]]] = SIDES,
    reward: str = "own",
    **fields: Any,
) -> EnvPlugin:
    def make_twin(spec: GameSpec, size: int, rng: np.random.Generator, **kwargs: Any) -> BatchedEnv:
        assert twin is not None
        return twin(spec, size, rng, arguments.make(name, **kwargs))

    return EnvPlugin(
        make=partial(arguments.make, name),
        arguments=partial(arguments.defaults, name),
        twin=make_twin if twin else None,
        seeded=True,
        action_names=_if_discrete(actions) if actions else None,
        observation_names=partial(observation_names, name),
        keys=(lambda **_: keys) if keys else None,
        teams=teams,
        interchangeable=True,
        entities={"entities": True} if name in entities.LAYOUTS else {},
        defaults=(TWIN_DEFAULTS if twin else REFERENCE_DEFAULTS) | {"env": {"reward": reward}},
        **fields,
    )


# Actions have no names in the games where one number means different things to different agents.
simple = _game("simple")
simple_adversary = _game("simple_adversary", twins.Adversary, metrics=adversary_metrics)
simple_formation = _game("simple_formation")
simple_line = _game("simple_line")
simple_push = _game("simple_push", twins.Push)
simple_reference = _game("simple_reference", twins.Reference, MOVES_WITH_WORDS)
simple_spread = _game("simple_spread", twins.Spread)
simple_tag = _game("simple_tag", twins.Tag)
collect_treasure = _game("collect_treasure", teams=_teams(team=("collector", "deposit")))
simple_crypto = _game(
    "simple_crypto",
    actions=WORDS,
    keys=None,
    teams=_teams(eve=("eve",), alice_and_bob=("alice", "bob")),
)
simple_speaker_listener = _game(
    "simple_speaker_listener",
    twins.SpeakerListener,
    actions=None,
    keys=None,
    teams=_teams(team=("speaker", "listener")),
    reward="team_mean",
)
simple_world_comm = _game(
    "simple_world_comm",
    actions=None,
    teams=_teams(pack=("leadadversary", "adversary"), agent=("agent",)),
)
