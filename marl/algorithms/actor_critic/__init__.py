"""The settings and entry points for continuous control from replay: `maddpg` and `masac`."""

from dataclasses import dataclass, replace

import numpy as np

from marl.algorithms.plugin import AlgorithmPlugin
from marl.algorithms.replay import FAMILY, ReplaySettings, Share
from marl.algorithms.replay.group import ReplayGroup
from marl.algorithms.replay.sizes import check_replay, count_parameters
from marl.algorithms.run_spec import RunSpec
from marl.config.validation import NonNegative, Positive
from marl.envs.spec import GameSpec
from marl.models.builtin import Width


@dataclass(frozen=True)
class ActorCriticSettings(ReplaySettings):
    """The settings that MADDPG and MASAC share."""

    critic_hidden: tuple[Width, ...] = (128, 128)
    """The width of each layer of a team's critic."""


@dataclass(frozen=True)
class MADDPGSettings(ActorCriticSettings):
    """The settings of MADDPG. A subclass adds its own, and inherits these."""

    noise_start: NonNegative = 1.0
    """The deviation of the noise on actions in [-1, 1] at first."""
    noise_end: NonNegative = 0.1
    """That deviation once it has fallen."""
    exploration_fraction: Share = 0.3
    """The part of the run over which it falls."""
    saturation_penalty: NonNegative = 1e-3
    """The weight of the squared input of the actor's tanh, which keeps it from sticking."""


@dataclass(frozen=True)
class MASACSettings(ActorCriticSettings):
    """The settings of MASAC. A subclass adds its own, and inherits these."""

    temperature: Positive = 0.05
    """The weight of the entropy bonus at first."""
    target_entropy: float | None = -1.0
    """The entropy for each number of an action, to which that weight is tuned. Null fixes it."""


def everyone(run_spec: RunSpec) -> ReplayGroup:
    """A critic sees its rivals' actions too, so all the learning agents are replayed together."""
    return ReplayGroup.of(run_spec, run_spec.learners, sees_state=True)


def _maddpg() -> type:
    from marl.algorithms.actor_critic.maddpg_learner import MADDPGLearner

    return MADDPGLearner


def _masac() -> type:
    from marl.algorithms.actor_critic.masac_learner import MASACLearner

    return MASACLearner


def _bounded_and_together(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    for agent in agents:
        codec = game.action_codecs[agent]
        if codec.mixed:
            return f"it needs continuous actions, and {agent}'s have discrete parts too"
        if codec.choices:
            return f"it needs continuous actions, and {agent} has discrete ones"
        if not np.isfinite([codec.low, codec.high]).all():
            return f"it squashes actions between their bounds, and {agent}'s are unbounded"
    if game.turn_based:
        return "its critic judges moves made together, and this game is turn-based"
    return None


def _check(run_spec: RunSpec) -> None:
    from marl.algorithms.actor_critic.critic import critics_for

    count = 2 if run_spec.plugin.head == "squashed" else 1
    parameters = count_parameters(lambda: critics_for(run_spec, count).values())
    check_replay(run_spec, [everyone(run_spec)], parameters)


maddpg = AlgorithmPlugin(
    family=FAMILY,
    settings=MADDPGSettings,
    learner=_maddpg,
    head="deterministic",
    needs_state=True,
    reward="team_if_known",
    refusal=_bounded_and_together,
    check=_check,
)
masac = replace(maddpg, settings=MASACSettings, learner=_masac, head="squashed")
