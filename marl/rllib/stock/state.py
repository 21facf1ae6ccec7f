"""The state of one of RLlib's own learners as plain arrays, since its checkpoints are pickles."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from marl.models.weights import Arrays, load_arrays

MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def training_state(learner: Any) -> Arrays:
    """Adam's moments, the target networks and the adaptive KL weights."""
    return {name: value.detach().cpu().numpy().copy() for name, value in _tensors(learner).items()}


@torch.no_grad()
def load_training_state(learner: Any, state: Arrays) -> None:
    for name, value in _tensors(learner).items():
        value.copy_(torch.tensor(state[name]).reshape(value.shape))


def load_weights(learner: Any, weights: Mapping[str, Arrays]) -> None:
    """Replace some modules' weights and targets, and start their optimisation afresh."""
    for name, arrays in weights.items():
        module = learner.module[name].unwrapped()
        load_arrays(module.policy, arrays)
        if hasattr(module, "target"):
            load_arrays(module.target, arrays)
        learner.get_optimizer(name).state.clear()


def _tensors(learner: Any) -> dict[str, Tensor]:
    found = {}
    for name, wrapped in learner.module.items():
        module, adam = wrapped.unwrapped(), learner.get_optimizer(name)
        for key, parameter in module.policy.named_parameters():
            # Adam would make these at its first step.
            moments = adam.state[parameter]
            moments.setdefault("step", torch.zeros(()))
            for moment in MOMENTS:
                value = moments.setdefault(moment, torch.zeros_like(parameter))
                found[f"optimizer/{name}/{moment}/{key}"] = value
        if hasattr(module, "target"):
            found |= {f"target/{name}/{k}": v for k, v in module.target.state_dict().items()}
        if hasattr(learner, "curr_kl_coeffs_per_module"):
            found[f"kl_weight/{name}"] = learner.curr_kl_coeffs_per_module[name]
    return found
