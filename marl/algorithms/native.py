"""RLlib's own PPO, APPO and DQN: their settings, and what they cannot train."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from marl.algorithms.plugin import AlgorithmPlugin
from marl.algorithms.run_spec import RunSpec
from marl.config.resources import memory_limit
from marl.config.validation import Count, Fraction, LearningRate, NonNegative, Positive, Range
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.rllib.native import configs
from marl.rllib.native.configs import SEQUENCE_LENGTH


@dataclass(frozen=True)
class NativeSettings:
    """The settings that all three have."""

    num_envs: Annotated[int, Range(1, 65_536)] = 8
    """Copies of the game in play, over all runners."""
    batch_env_steps: Annotated[int, Range(1, 10_000_000)] = 1600
    """Env steps between logged lines."""
    lr: LearningRate = 2e-3
    """Adam's learning rate."""
    gamma: Fraction = 0.9
    """The discount for each step."""
    max_grad_norm: Positive = 40.0
    """Gradients are scaled down to this norm."""


@dataclass(frozen=True)
class PolicyGradientSettings(NativeSettings):
    """The settings that RLlib's PPO and APPO share."""

    entropy: NonNegative = 0.01
    """The weight of the bonus for exploring."""
    value_weight: NonNegative = 0.5
    """The weight of the critic's loss."""


@dataclass(frozen=True)
class PpoSettings(PolicyGradientSettings):
    """The settings of RLlib's PPO."""

    num_envs: Annotated[int, Range(1, 65_536)] = 16
    """Copies of the game in play, over all runners."""
    gamma: Fraction = 0.95
    """The discount for each step."""
    max_grad_norm: Positive = 10.0
    """Gradients are scaled down to this norm."""
    epochs: Annotated[int, Range(1, 1000)] = 4
    """Passes over each batch."""
    minibatch_size: Count = 512
    """Each policy's moves in one gradient step."""
    gae_lambda: Fraction = 0.9
    """0 trusts the critic, and 1 the sampled return."""
    clip: Positive = 0.2
    """How far an action's probability ratio may move."""
    kl_weight: NonNegative = 0.0
    """The first weight of RLlib's adaptive KL penalty; 0 turns it off."""


@dataclass(frozen=True)
class AppoSettings(PolicyGradientSettings):
    """The settings of RLlib's APPO, which updates several times in each `batch_env_steps`."""

    fragment_length: Count = 25
    """The steps of each copy of the game in one update."""
    epochs: Annotated[int, Range(1, 1000)] = 2
    """Gradient steps on each update's batch."""
    target_every_updates: Count = 2
    """How often the policy that the clip is centred on is renewed."""
    clip: Positive = 0.4
    """How far an action's probability ratio may move."""


@dataclass(frozen=True)
class DqnSettings(NativeSettings):
    """The settings of RLlib's DQN, which updates many times in each `batch_env_steps`."""

    fragment_length: Count = 4
    """The steps of each copy of the game between updates."""
    minibatch_size: Count = 128
    """Each policy's replayed moves in one update."""
    replay_env_steps: Count = 40_000
    """What the replay buffer holds."""
    warmup_env_steps: Count = 1000
    """Env steps before the first update, and again after resuming."""
    target_every_env_steps: Count = 500
    """How often the target network is renewed."""
    epsilon_end: Fraction = 0.05
    """The chance of a random action falls from 1 to this."""
    epsilon_env_steps: Count = 15_000
    """The env steps over which that chance falls."""
    double_q: bool = True
    """The online network picks the next action, and the target network values it."""


def _refusal(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    if game.turn_based:
        return "it needs agents that move together, and this game is turn-based"
    if any(game.action_codecs[agent].mixed for agent in agents):
        return "it cannot mix discrete and continuous parts in an action"
    return "it cannot obey action masks" if game.masked else None


def _dqn_refusal(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    if any(len(game.action_codecs[agent].choices) != 1 for agent in agents):
        return "it needs Discrete actions"
    return _refusal(game, agents)


def _check(run_spec: RunSpec) -> None:
    name = run_spec.sampling.name
    for policy_spec in run_spec.policy_specs.values():
        if policy_spec.model.previous:
            raise UserError(f"{name} cannot feed back the last action. Remove model.previous.")
        if any(fit.choices != policy_spec.choices for fit in policy_spec.agents.values()):
            raise UserError(
                f"{name} cannot share a policy between agents with different actions. "
                "Use sharing=group."
            )


def _check_ppo(run_spec: RunSpec) -> None:
    _check(run_spec)
    if (
        _has_memory(run_spec)
        and min(
            run_spec.settings.minibatch_size,
            configs.env_steps_in(run_spec, run_spec.rollout_length),
        )
        < SEQUENCE_LENGTH
    ):
        raise UserError(
            f"rllib_ppo trains a memory on sequences of {SEQUENCE_LENGTH} steps. Raise "
            "algorithm.minibatch_size and algorithm.batch_env_steps to at least that."
        )


def _has_memory(run_spec: RunSpec) -> bool:
    return any(policy_spec.model.load()[0].memory for policy_spec in run_spec.policy_specs.values())


def _check_dqn(run_spec: RunSpec) -> None:
    _check(run_spec)
    policy_specs, settings = run_spec.policy_specs.values(), run_spec.settings
    if _has_memory(run_spec):
        raise UserError("rllib_dqn replays single steps, so it has no memory. Use model=auto.")
    if settings.replay_env_steps < (
        fragment := configs.env_steps_in(run_spec, settings.fragment_length)
    ):
        raise UserError(
            f"algorithm.replay_env_steps={settings.replay_env_steps} cannot hold one round of "
            f"sampling. Raise it to at least {fragment}."
        )
    # RLlib keeps about a kilobyte of Python objects beside each observation.
    size = settings.replay_env_steps * sum(
        len(one.agents)
        * (math.prod(one.observation.shape) * np.dtype(one.observation.dtype).itemsize + 1024)
        for one in policy_specs
    )
    if size > (memory := memory_limit()):
        raise UserError(
            f"The replay buffer needs about {size / 2**30:,.0f} GB, and this process may use "
            f"{memory / 2**30:,.0f}. Lower algorithm.replay_env_steps."
        )


rllib_ppo = AlgorithmPlugin(
    family="rllib",
    settings=PpoSettings,
    rllib=configs.ppo,
    critic="own",
    refusal=_refusal,
    check=_check_ppo,
)
rllib_appo = AlgorithmPlugin(
    family="rllib",
    settings=AppoSettings,
    rllib=configs.appo,
    critic="own",
    refusal=_refusal,
    check=_check,
)
rllib_dqn = AlgorithmPlugin(
    family="rllib",
    settings=DqnSettings,
    rllib=configs.dqn,
    head="q",
    refusal=_dqn_refusal,
    check=_check_dqn,
)
