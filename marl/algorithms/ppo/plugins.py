"""The entry points of the PPO family. Torch is imported only with a learner."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from marl.algorithms.plugin import AlgorithmPlugin
from marl.algorithms.ppo.settings import MATSettings, PPOSettings
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice
from marl.models.spec import PolicySpec, TransformerSpec
from marl.run_spec import RunSpec


def _simultaneous(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    return "it weighs moves made together, and this game is turn-based" if game.turn_based else None


def _with_transformer(spec: PolicySpec, settings: MATSettings) -> PolicySpec:
    if spec.joint or spec.model.load()[0].memory:
        raise UserError(
            f"mat brings its own layers over the agents and has no memory, so it does not take "
            f"model={spec.model.name}. Use model=auto."
        )
    size = TransformerSpec(settings.blocks, settings.heads)
    return replace(spec, joint=True, transformer=size, shared_encoder=True)


def _check_teams(run_spec: RunSpec) -> None:
    name, teams = run_spec.sampling.name, run_spec.teams
    if len(teams) > 1 and all(len(agents) == 1 for agents in teams.values()):
        notice(
            f"Each agent is a team of one ({', '.join(list(teams)[:4])}), so with {name} each "
            "learns from its own reward alone. If some share a goal, name them with env.teams."
        )


ippo = AlgorithmPlugin(
    family="ppo",
    settings=PPOSettings,
    learner=partial(resolve_name, "marl.algorithms.ppo.learner:PPOLearner"),
    critic="own",
    joint=True,
    competes=True,
    data_parallel=True,
)
mappo = replace(ippo, critic="team", needs_state=True)
happo = replace(
    mappo,
    learner=partial(resolve_name, "marl.algorithms.ppo.happo:HAPPOLearner"),
    shares=False,
    reward="team",
    joint=False,
    data_parallel=False,
    refusal=_simultaneous,
    check=_check_teams,
)
mat = replace(
    ippo,
    settings=MATSettings,
    shares="team",
    reward="team",
    interchangeable=True,
    policy=_with_transformer,
    refusal=_simultaneous,
    check=_check_teams,
)
