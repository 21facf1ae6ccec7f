"""The entry points of the Q-learning family. Torch is imported only with a learner."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from marl.algorithms.plugin import AlgorithmPlugin
from marl.algorithms.q_learning.settings import PQNSettings, QMIXSettings, QSettings
from marl.algorithms.replay.group import by_policy, by_team
from marl.algorithms.replay.settings import FAMILY
from marl.algorithms.replay.sizes import check_replay, count_parameters
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice
from marl.run_spec import RunSpec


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
    _check_teams(run_spec)


def _check_teams(run_spec: RunSpec) -> None:
    if alone := [agents[0] for agents in run_spec.teams.values() if len(agents) == 1]:
        notice(
            f"{run_spec.sampling.name} has nobody to mix with {', '.join(alone[:4])}"
            f"{' and others' * (len(alone) > 4)}: a team of one learns as in iql. "
            "If agents share a goal, put them in one team with env.teams."
        )


def _check_qmix(run_spec: RunSpec) -> None:
    from marl.algorithms.q_learning.mixer import Mixer, mixed_teams

    for policy_spec in run_spec.policy_specs.values():
        if policy_spec.state_source == "rows":
            raise UserError(
                f"model={policy_spec.model.name} is for a central critic, and qmix has a mixer. "
                "Use model=auto, or algorithm=mappo."
            )
    first, sizes = next(iter(run_spec.policy_specs.values())), mixed_teams(run_spec).values()
    mixers = (Mixer(first, agents, run_spec.settings) for agents in sizes)
    _check_mixing(run_spec, count_parameters(lambda: mixers))


iql = AlgorithmPlugin(
    family=FAMILY,
    settings=QSettings,
    learner=partial(resolve_name, "marl.algorithms.q_learning.learner:IQLLearner"),
    head="q",
    refusal=_one_choice,
    check=lambda run_spec: check_replay(run_spec, by_policy(run_spec).values()),
)
vdn = replace(
    iql,
    learner=partial(resolve_name, "marl.algorithms.q_learning.learner:VDNLearner"),
    reward="team",
    refusal=_one_choice_together,
    check=_check_mixing,
)
qmix = replace(
    vdn,
    settings=QMIXSettings,
    learner=partial(resolve_name, "marl.algorithms.q_learning.learner:QMIXLearner"),
    needs_state=True,
    check=_check_qmix,
)
# It samples and passes over its batches as PPO does, so a game's sizes for PPO suit it.
pqn = replace(
    vdn,
    family="ppo",
    settings=PQNSettings,
    learner=partial(resolve_name, "marl.algorithms.q_learning.pqn:PQNLearner"),
    policy=lambda spec, settings: replace(spec, layer_norm=True),
    check=_check_teams,
)
