"""How the settings of rllib_ppo, rllib_appo and rllib_dqn become RLlib's configs."""

import math
from typing import Any

from marl.rllib.stock.settings import AppoSettings, DqnSettings, PpoSettings
from marl.run_spec import RunSpec

# The most steps that a recurrent model is unrolled for, as in RLlib's own modules.
SEQUENCE_LENGTH = 20


def envs_per_runner(run_spec: RunSpec) -> int:
    """RLlib gives every runner the same number."""
    return math.ceil(run_spec.sampling.num_envs / max(1, run_spec.config.resources.remote_runners))


def _shared(config: Any, run_spec: RunSpec, fragment_length: int) -> Any:
    settings = run_spec.settings
    return config.env_runners(rollout_fragment_length=fragment_length).training(
        lr=settings.lr,
        gamma=settings.gamma,
        grad_clip=settings.max_grad_norm,
        grad_clip_by="global_norm",
    )


def env_steps_in(run_spec: RunSpec, fragment_length: int) -> int:
    """The env steps in one fragment from every copy of the game."""
    return (
        fragment_length
        * envs_per_runner(run_spec)
        * max(1, run_spec.config.resources.remote_runners)
    )


def ppo(run_spec: RunSpec) -> Any:
    from ray.rllib.algorithms.ppo import PPOConfig

    settings: PpoSettings = run_spec.settings
    batch = env_steps_in(run_spec, run_spec.rollout_length)
    return _shared(PPOConfig(), run_spec, run_spec.rollout_length).training(
        train_batch_size_per_learner=batch,
        num_epochs=settings.epochs,
        minibatch_size=min(settings.minibatch_size, batch),
        lambda_=settings.gae_lambda,
        clip_param=settings.clip,
        use_kl_loss=settings.kl_weight > 0,
        kl_coeff=settings.kl_weight,
        entropy_coeff=settings.entropy,
        vf_loss_coeff=settings.value_weight,
        # By default, a critic that is wrong by more than about 3 gets no gradient.
        vf_clip_param=math.inf,
    )


def appo(run_spec: RunSpec) -> Any:
    from ray.rllib.algorithms.appo import APPOConfig

    settings: AppoSettings = run_spec.settings
    length = min(settings.fragment_length, run_spec.rollout_length)
    return _shared(APPOConfig(), run_spec, length).training(
        train_batch_size_per_learner=env_steps_in(run_spec, length),
        num_epochs=settings.epochs,
        clip_param=settings.clip,
        entropy_coeff=settings.entropy,
        vf_loss_coeff=settings.value_weight,
        # With a plain queue the learner's thread rests between iterations, while it is saved.
        use_circular_buffer=False,
        # RLlib multiplies these three, and counts a batch again in each epoch.
        target_network_update_freq=settings.target_every_updates,
        circular_buffer_num_batches=1,
        circular_buffer_iterations_per_batch=settings.epochs,
    )


def dqn(run_spec: RunSpec) -> Any:
    from ray.rllib.algorithms.dqn import DQNConfig

    settings: DqnSettings = run_spec.settings
    length = min(settings.fragment_length, run_spec.rollout_length)
    return _shared(DQNConfig(), run_spec, length).training(
        train_batch_size_per_learner=settings.minibatch_size,
        replay_buffer_config={
            "type": "MultiAgentEpisodeReplayBuffer",
            "capacity": settings.replay_env_steps,
        },
        num_steps_sampled_before_learning_starts=settings.warmup_env_steps,
        target_network_update_freq=settings.target_every_env_steps,
        epsilon=[(0, 1.0), (settings.epsilon_env_steps, settings.epsilon_end)],
        double_q=settings.double_q,
    )
