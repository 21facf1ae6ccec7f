"""The scenarios of VMAS, the vectorised multi-agent simulator, which stay batched."""

from typing import Annotated, Any

import numpy as np

from marl import BatchedEnv, EnvPlugin, Range, check_arguments, require_extra

# VMAS's scenarios have no time limit of their own.
DEFAULTS = {"max_steps": 100, "continuous_actions": True}
TYPES = {
    "max_steps": Annotated[int, Range(1, 1_000_000)],
    "n_agents": Annotated[int, Range(1, 1000)],
    "continuous_actions": bool,
}


def _batch(size: int, rng: np.random.Generator, task: str = "balance", **kwargs: Any) -> BatchedEnv:
    require_extra("vmas", "vmas", needed_by="env=vmas")
    # The scenario itself refuses the names that it does not know.
    given = DEFAULTS | check_arguments(kwargs, list(kwargs), TYPES)
    from marl_plugins.vmas.batch import VmasBatch

    return VmasBatch(size, rng, task, **given)


# A step costs about the same for 32 copies as for 512.
vmas = EnvPlugin(
    batched=_batch,
    interchangeable=True,
    defaults={
        "algorithm": {
            "ppo": {"num_envs": 512, "batch_env_steps": 12_800},
            "off_policy": {"num_envs": 128, "batch_env_steps": 1024, "reward_scale": 1.0},
        }
    },
)
