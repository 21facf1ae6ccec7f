"""A policy's moves in training, with as few calls as its network allows."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch

from marl.kernels import layers
from marl.models.policy import Policy

Columns = dict[str, np.ndarray]
Explorer = Callable[[Mapping[str, np.ndarray], np.random.Generator], Columns]


def explorer(policy: Policy, rows: int) -> Explorer:
    """What `policy.act` does to explore, for as long as the weights stay as they are now."""
    (dense, activations), spec = policy.actor.dense_layers(), policy.policy_spec
    plain = dense and layers.can_run([policy.action_head])
    parameters = layers.parameters_of([*dense, policy.action_head]) if plain else []
    # torch names the fault in a layer of the wrong size, where a kernel would read past the end.
    if not (
        parameters
        and parameters[0].shape[1] == math.prod(spec.observation.shape)
        and layers.line_up(parameters, spec.action_width * (1 + (spec.head == "squashed")))
    ):
        return lambda arrays, rng: policy.act(arrays, "explore", rng)
    from marl.kernels.choosing import draw
    from marl.kernels.stack import Stack

    stack = Stack(parameters, [*activations, None], rows)
    sizes, anything = np.array(spec.choices, np.int64), np.zeros((0, 0), bool)

    @torch.no_grad()
    def act(arrays: Mapping[str, np.ndarray], rng: np.random.Generator) -> Columns:
        inputs = policy.normalize(policy.tensors(arrays))
        outputs, legal = (
            stack.run(policy.floats(inputs, "observation").flatten(1)),
            inputs.get("legal"),
        )
        if spec.head != "stochastic" or spec.continuous_size:
            chosen = zip(
                ("action", "log_prob"), policy.choose(outputs, legal, "explore", rng), strict=True
            )
            return {name: values.numpy() for name, values in chosen if values is not None}
        chances = rng.random((len(outputs), len(sizes)))
        actions, log_probs = np.empty(chances.shape, np.int64), np.empty(len(chances), np.float32)
        allowed = anything if legal is None else legal.contiguous().numpy()
        draw(outputs.numpy(), allowed, sizes, chances, actions, log_probs)
        return {"action": actions, "log_prob": log_probs}

    return act
