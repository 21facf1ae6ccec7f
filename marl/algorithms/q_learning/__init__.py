"""The Q-learning family's settings and entry points: `iql`, `vdn` and `qmix`."""

from dataclasses import dataclass, replace
from typing import Annotated

from marl.algorithms.plugin import AlgorithmPlugin
from marl.algorithms.replay import FAMILY, ReplaySettings, Share
from marl.algorithms.replay.group import ReplayGroup
from marl.algorithms.replay.sizes import check_replay, count_parameters
from marl.algorithms.run_spec import RunSpec
from marl.config.validation import Fraction, Range
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice
from marl.models.builtin import Width


@dataclass(frozen=True)
class QSettings(ReplaySettings):
    """The settings of IQL and VDN. A subclass adds its own, and inherits these."""

    epsilon_start: Fraction = 1.0
    """The chance of a random legal action at first."""
    epsilon_end: Fraction = 0.05
    """That chance once it has fallen."""
    exploration_fraction: Share = 0.3
    """The part of the run over which it falls."""
    double_q: bool = True
    """The policy picks the next action, and its target network values it."""
    n_step: Annotated[int, Range(1, 100)] = 1
    """The moves of reward in a target. More spread a sparse reward faster, but count the
    exploration of those moves too."""


@dataclass(frozen=True)
class QMIXSettings(QSettings):
    """The settings of QMIX."""

    mixer_width: Width = 32
    """The width of the mixer's hidden layer."""
    hypernetwork_width: Width = 64
    """The width of the networks that give the mixer's weights."""


def by_policy(run_spec: RunSpec) -> dict[str, ReplayGroup]:
    """IQL's groups, in which each agent's move is replayed on its own."""
    return {
        name: ReplayGroup.of(run_spec, one.agents, per_agent=True)
        for name, one in run_spec.policy_specs.items()
    }


def by_team(run_spec: RunSpec) -> dict[str, ReplayGroup]:
    """The groups of VDN and QMIX. Only a mixer needs the state, and a team of one has none."""
    return {
        team: ReplayGroup.of(
            run_spec, agents, sees_state=run_spec.plugin.needs_state and len(agents) > 1
        )
        for team, agents in run_spec.teams.items()
    }


def _iql() -> type:
    from marl.algorithms.q_learning.learner import IQLLearner

    return IQLLearner


def _vdn() -> type:
    from marl.algorithms.q_learning.learner import VDNLearner

    return VDNLearner


def _qmix() -> type:
    from marl.algorithms.q_learning.learner import QMIXLearner

    return QMIXLearner


def _one_choice(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    for agent in agents:
        if game.action_codecs[agent].mixed:
            return f"it needs one discrete choice a move, and {agent}'s has continuous parts too"
        if (parts := len(game.action_codecs[agent].choices)) != 1:
            kind = f"actions of {parts} parts" if parts else "continuous actions"
            return f"it needs one discrete choice a move, and {agent} has {kind}"
    return None


def _one_choice_together(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    if game.turn_based:
        return "it mixes moves made together, and this game is turn-based"
    return _one_choice(game, agents)


def _check_mixing(run_spec: RunSpec, mixer_parameters: int = 0) -> None:
    check_replay(run_spec, by_team(run_spec).values(), mixer_parameters)
    if alone := [agents[0] for agents in run_spec.teams.values() if len(agents) == 1]:
        notice(
            f"{run_spec.sampling.name} has nobody to mix with {', '.join(alone[:4])}"
            f"{' and others' * (len(alone) > 4)}: a team of one learns as in iql. "
            "If agents share a goal, put them in one team with env.teams."
        )


def _check_qmix(run_spec: RunSpec) -> None:
    from marl.algorithms.q_learning.mixer import mixers_for

    for policy_spec in run_spec.policy_specs.values():
        if policy_spec.state_source == "rows":
            raise UserError(
                f"model={policy_spec.model.name} is for a central critic, and qmix has a mixer. "
                "Use model=auto, or algorithm=mappo."
            )
    _check_mixing(run_spec, count_parameters(lambda: mixers_for(run_spec).values()))


iql = AlgorithmPlugin(
    family=FAMILY,
    settings=QSettings,
    learner=_iql,
    head="q",
    refusal=_one_choice,
    check=lambda run_spec: check_replay(run_spec, by_policy(run_spec).values()),
)
vdn = replace(
    iql,
    learner=_vdn,
    reward="team",
    refusal=_one_choice_together,
    check=_check_mixing,
)
qmix = replace(vdn, settings=QMIXSettings, learner=_qmix, needs_state=True, check=_check_qmix)
