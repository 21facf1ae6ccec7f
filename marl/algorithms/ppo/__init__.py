"""The PPO family's settings and entry points: `ippo`, `mappo`, `happo` and `mat`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from marl.algorithms.plugin import AlgorithmPlugin
from marl.config.validation import Count, Fraction, LearningRate, NonNegative, Positive, Range
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice
from marl.models.spec import PolicySpec, TransformerSpec

if TYPE_CHECKING:
    from marl.algorithms.run_spec import RunSpec


@dataclass(frozen=True)
class PPOSettings:
    """The settings of PPO. A subclass adds its own, and inherits these with their defaults."""

    epochs: Annotated[int, Range(1, 1000)] = 4
    """Passes over each batch."""
    minibatches: Annotated[int, Range(1, 10_000)] = 4
    """Gradient steps in each pass."""
    sequence_length: Count = 32
    """The most steps that a recurrent model is unrolled for."""
    lr: LearningRate = 2e-3
    """Adam's learning rate at the start."""
    lr_end: Fraction = 0.0
    """The fraction of `lr` that is left at the end of the run."""
    gamma: Fraction = 0.99
    """The discount for each move of an agent."""
    gae_lambda: Fraction = 0.95
    """0 trusts the critic, and 1 the sampled return."""
    clip: Positive = 0.2
    """How far an action's probability ratio may move."""
    target_kl: Positive | None = None
    """An actor's update stops at the minibatch whose KL from the batch's policy is above this."""
    entropy: NonNegative = 0.01
    """The weight of the bonus for exploring."""
    entropy_end: NonNegative = 1.0
    """The fraction of `entropy` that is left at the end of the run."""
    value_weight: NonNegative = 0.5
    """The weight of the critic's loss."""
    value_clip: Positive | None = None
    """How far a value may move from the one that scored the batch, in the critic's own units."""
    huber_delta: Positive | None = None
    """Past this error the critic's loss is linear (a Huber loss). Without it, it is squared."""
    max_grad_norm: Positive = 0.5
    """The gradient of each actor and each critic is clipped to this norm."""
    normalize_advantages: bool = True
    """Standardise the advantages over each batch."""
    normalize_values: bool = True
    """The critic learns returns that are standardised by running statistics."""


@dataclass(frozen=True)
class MATSettings(PPOSettings):
    """The Multi-Agent Transformer (Wen et al. 2022): PPO on a team's actions as a sequence."""

    lr: LearningRate = 1e-3
    """Adam's learning rate at the start."""
    blocks: Annotated[int, Range(1, 32)] = 1
    """Transformer blocks in the encoder, and in the decoder."""
    heads: Annotated[int, Range(1, 64)] = 1
    """Attention heads in each."""


def _ppo() -> type:
    from marl.algorithms.ppo.learner import PPOLearner

    return PPOLearner


def _happo() -> type:
    from marl.algorithms.ppo.sequential_update import HAPPOLearner

    return HAPPOLearner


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


def _check_teams(run_spec: "RunSpec") -> None:
    name, teams = run_spec.sampling.name, run_spec.teams
    if len(teams) > 1 and all(len(agents) == 1 for agents in teams.values()):
        notice(
            f"Each agent is a team of one ({', '.join(list(teams)[:4])}), so with {name} each "
            "learns from its own reward alone. If some share a goal, name them with env.teams."
        )


ippo = AlgorithmPlugin(
    family="ppo",
    settings=PPOSettings,
    learner=_ppo,
    critic="own",
    joint=True,
    competes=True,
    data_parallel=True,
)
mappo = replace(ippo, critic="team", needs_state=True)
happo = replace(
    mappo,
    learner=_happo,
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
