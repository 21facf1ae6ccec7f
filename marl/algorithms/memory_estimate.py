"""How much memory a run's batches and networks need, so that too much is refused at once."""

import math

import numpy as np

from marl.config.resources import memory_limit
from marl.errors import UserError
from marl.run_spec import RunSpec

MAX_PARAMETERS = 500_000_000
# Python with torch and RLlib, and the activations of the blocks that are being trained.
PROGRAM_BYTES = 600 * 2**20
# A move's action, flags, reward, advantage and the like, with what computing those takes.
MOVE_BYTES = 120
# Each parameter is in the learner, its gradient, Adam's two moments, the runner and a message.
PARAMETER_BYTES = 6 * 4
# What the agents saw at truncations, as a share of the rest.
FINALS = 0.1


def peak_bytes(run_spec: RunSpec) -> int:
    """The most that the learner's process holds at once, apart from any replay buffer and mixer."""
    from marl.models.inputs import input_layout
    from marl.models.weights import hollow_policy

    specs = run_spec.policy_specs.values()
    policies = [hollow_policy(spec) for spec in specs]
    parameters = sum(value.numel() for one in policies for value in one.state_dict().values())
    if parameters > MAX_PARAMETERS:
        raise UserError(
            f"The model has {parameters:,} parameters, over the limit of {MAX_PARAMETERS:,}. "
            "Make it smaller."
        )
    stored = max(bytes_of(one.state.shape, one.state.dtype) if one.state else 0 for one in specs)
    if run_spec.takes_turns:
        stored *= 1 + 2 * len(run_spec.learners)
    normalized = 0
    for spec, policy in zip(specs, policies, strict=True):
        inputs = sum(bytes_of(*one) for one in input_layout(policy).values())
        stored += len(spec.agents) * (inputs + MOVE_BYTES)
        floats = 4 * math.prod(spec.observation.shape) * spec.observation.normalize
        normalized += len(spec.agents) * floats
    # The rollouts of several runners are joined into one more copy.
    stored *= 2 if run_spec.config.resources.remote_runners else 1
    steps = (run_spec.rollout_length + 1) * run_spec.sampling.num_envs
    batch = steps * (stored + normalized) * (1 + FINALS)
    return PROGRAM_BYTES + parameters * PARAMETER_BYTES + int(batch)


def require_memory(run_spec: RunSpec) -> None:
    if (size := peak_bytes(run_spec)) > (memory := memory_limit()):
        raise UserError(
            f"A batch needs about {size / 2**30:,.1f} GB, and this job may use "
            f"{memory / 2**30:,.1f}. Lower algorithm.batch_env_steps or algorithm.num_envs."
        )


def bytes_of(shape: tuple[int, ...], dtype: str) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize
