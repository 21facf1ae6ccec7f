"""The entry points of MADDPG and MASAC. Torch is imported only with a learner."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from marl.algorithms.actor_critic.settings import MADDPGSettings, MASACSettings
from marl.algorithms.plugin import AlgorithmPlugin, plugin_of
from marl.algorithms.replay.group import everyone
from marl.algorithms.replay.settings import FAMILY
from marl.algorithms.replay.sizes import check_replay, count_parameters
from marl.envs.spec import GameSpec
from marl.models.spec import PolicySpec
from marl.run_spec import RunSpec


def _bounded_and_together(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    for agent in agents:
        codec = game.action_codecs[agent]
        if codec.mixed:
            return f"{agent}'s actions have discrete and continuous parts, and it takes one kind"
        if not np.isfinite([codec.low, codec.high]).all():
            return f"it squashes actions between their bounds, and {agent}'s are unbounded"
    if game.turn_based:
        return "its critic judges moves made together, and this game is turn-based"
    return None


def _sampling_its_choices(spec: PolicySpec, settings: Any) -> PolicySpec:
    return replace(spec, head="stochastic") if spec.choices else spec


def _check(run_spec: RunSpec) -> None:
    from marl.algorithms.actor_critic.critic import critics_for

    count = 2 if plugin_of(run_spec).head == "squashed" else 1
    parameters = count_parameters(lambda: critics_for(run_spec, count).values())
    check_replay(run_spec, [everyone(run_spec)], parameters)


maddpg = AlgorithmPlugin(
    family=FAMILY,
    settings=MADDPGSettings,
    learner=partial(resolve_name, "marl.algorithms.actor_critic.maddpg:MADDPGLearner"),
    head="deterministic",
    needs_state=True,
    policy=_sampling_its_choices,
    refusal=_bounded_and_together,
    check=_check,
)
masac = replace(
    maddpg,
    settings=MASACSettings,
    learner=partial(resolve_name, "marl.algorithms.actor_critic.masac:MASACLearner"),
    head="squashed",
)
