"""RLlib's own PPO, APPO and DQN: their plugins, and what they cannot train."""

from dataclasses import replace

from marl.algorithms.memory_estimate import bytes_of
from marl.algorithms.plugin import AlgorithmPlugin
from marl.config.resources import memory_limit
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.rllib.stock import configs
from marl.rllib.stock.configs import SEQUENCE_LENGTH
from marl.rllib.stock.settings import AppoSettings, DqnSettings, PpoSettings
from marl.run_spec import RunSpec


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
    batch = configs.env_steps_in(run_spec, run_spec.rollout_length)
    if _has_memory(run_spec) and min(run_spec.settings.minibatch_size, batch) < SEQUENCE_LENGTH:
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
        len(one.agents) * (bytes_of(one.observation.shape, one.observation.dtype) + 1024)
        for one in policy_specs
    )
    if size > (memory := memory_limit()):
        raise UserError(
            f"The replay buffer needs about {size / 2**30:,.0f} GB, and this process may use "
            f"{memory / 2**30:,.0f}. Lower algorithm.replay_env_steps."
        )


rllib_appo = AlgorithmPlugin(
    family="rllib",
    settings=AppoSettings,
    rllib=configs.appo,
    critic="own",
    refusal=_refusal,
    check=_check,
)
rllib_ppo = replace(rllib_appo, settings=PpoSettings, rllib=configs.ppo, check=_check_ppo)
rllib_dqn = AlgorithmPlugin(
    family="rllib",
    settings=DqnSettings,
    rllib=configs.dqn,
    head="q",
    refusal=_dqn_refusal,
    check=_check_dqn,
)
