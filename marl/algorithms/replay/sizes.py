"""How large a replay buffer is, and whether learning from it fits in memory."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

from marl.algorithms.memory_estimate import bytes_of, peak_bytes
from marl.algorithms.replay.group import ReplayGroup
from marl.config.resources import memory_limit
from marl.envs.spaces import is_picture
from marl.errors import UserError, notice
from marl.run_spec import RunSpec

# With `buffer_size=null`, the buffers hold this many env steps or this many bytes, if that is less.
USUAL_ENV_STEPS = 200_000
USUAL_BYTES = 3 * 2**28
USUAL_BYTES_OF_PICTURES = 2 * 2**30
# A batch holds each step with its outcome, and a picture's bytes again as floats.
BATCH_COPIES = 10
# The activations of one agent's move in networks of the default size, with their gradients.
BYTES_OF_A_MOVE = 2048
# A parameter's value, gradient, two moments and target, and their copies as they are saved.
BYTES_OF_A_PARAMETER = 4 * 5 * 2


def buffer_size(run_spec: RunSpec, groups: Collection[ReplayGroup]) -> int:
    """The env steps that each buffer has room for."""
    pictures = any(is_picture(one.observation.shape) for one in run_spec.policy_specs.values())
    room = USUAL_BYTES_OF_PICTURES if pictures else USUAL_BYTES
    usual = min(USUAL_ENV_STEPS, room // _step_bytes(run_spec, groups))
    return run_spec.settings.buffer_size or max(usual, _smallest(run_spec))


def count_parameters(make: Callable[[], Iterable[Any]]) -> int:
    """The size of some networks, found without allocating them."""
    import torch

    with torch.device("meta"):
        return sum(value.numel() for network in make() for value in network.parameters())


def check_replay(run_spec: RunSpec, groups: Collection[ReplayGroup], parameters: int = 0) -> None:
    """Refuse a buffer that is too small to work, and sizes that are too large for the memory.

    `parameters` counts those of the mixers or the critics.
    """
    config, settings = run_spec.config, run_spec.settings
    size, step_bytes = buffer_size(run_spec, groups), _step_bytes(run_spec, groups)
    if size < _smallest(run_spec):
        raise UserError(
            f"algorithm.buffer_size={size} cannot hold one iteration's steps and their outcomes. "
            f"Raise it to at least {_smallest(run_spec)}, or lower algorithm.batch_env_steps."
        )
    # Saving a buffer holds two more copies for a moment.
    buffers = size * step_bytes * (3 if config.checkpoints.replay else 1)
    move_bytes = step_bytes * BATCH_COPIES + len(run_spec.learners) * BYTES_OF_A_MOVE
    needs = {
        "Lower algorithm.batch_env_steps or algorithm.num_envs": peak_bytes(run_spec),
        f"Lower algorithm.buffer_size from {size}": buffers,
        f"Lower algorithm.batch_size from {settings.batch_size}": settings.batch_size * move_bytes,
        f"Shrink the {parameters:,} parameters that read the global state, by algorithm."
        "hypernetwork_width or algorithm.critic_hidden": parameters * BYTES_OF_A_PARAMETER,
    }
    # A learner on a cluster has another machine's memory.
    elsewhere = config.ray.address and config.resources.learners
    if not elsewhere and (total := sum(needs.values())) > memory_limit():
        raise UserError(
            f"Learning from replay needs about {total / 2**30:,.1f} GB of memory, and this process "
            f"may use {memory_limit() / 2**30:,.1f}. {max(needs, key=needs.__getitem__)}."
        )
    if (config.stop.env_steps or math.inf) < settings.warmup_env_steps:
        notice(
            f"The run ends before algorithm.warmup_env_steps={settings.warmup_env_steps}, so "
            "nothing will be learned."
        )


def _smallest(run_spec: RunSpec) -> int:
    """At worst every move of a rollout is cut short, and needs a second row for its outcome."""
    return 2 * (run_spec.rollout_length + 1) * run_spec.sampling.num_envs


def _step_bytes(run_spec: RunSpec, groups: Collection[ReplayGroup]) -> int:
    return sum(
        group.rows_per_step(run_spec) * bytes_of(shape, dtype)
        for group in groups
        for shape, dtype in group.layout(run_spec).values()
    )
