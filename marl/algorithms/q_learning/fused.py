"""The gradient of the Q-learners' own loss by kernels, with no autograd.

A replayed batch is so small that torch spends most of a gradient step between its operations. This
stands in for `evaluate` and `loss` only where a learner has left them as they are.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from marl.algorithms.q_learning.mixer import Mixer
from marl.algorithms.replay.batch import ReplayBatch
from marl.kernels import layers
from marl.models.policy import Policy


def applies(policies: Mapping[str, Policy], mixer: nn.Module | None) -> bool:
    """Whether a group's networks are only dense layers, all of which learn."""
    networks: list[nn.Module] = list(policies.values())
    heads: list[nn.Module] = [policy.action_head for policy in policies.values()]
    if mixer is not None:
        if type(mixer) is not Mixer or type(mixer.encoder) is not nn.Flatten:
            return False
        networks.append(mixer)
        heads += [mixer.first, mixer.input_weights, mixer.output_weights, mixer.output_bias]
    parameters = [value for network in networks for value in network.parameters()]
    return (
        all(policy.actor.dense_layers()[0] for policy in policies.values())
        and layers.are_plain(*(part for network in networks for part in network.modules()))
        and layers.can_run(heads)
        and all(value.requires_grad and value.grad is not None for value in parameters)
    )


class _Network:
    """Dense layers, whose last output is overwritten by its own gradient on the way back."""

    def __init__(self, parts: Sequence[tuple[Any, slice]], activations: Sequence[Any]) -> None:
        """Each part is a layer, and which of its outputs belong to this network."""
        pairs = [(value, own) for layer, own in parts for value in (layer.weight, layer.bias)]
        self._parameters = [value.data[own] for value, own in pairs]
        self._gradients = [value.grad[own] for value, own in pairs]
        self._activations, self._room = activations, 0

    def forward(self, x: Tensor) -> np.ndarray:
        """[N, outputs and some padding]."""
        from marl.kernels import stack

        self._x, self._rows = x, x.shape[0]
        if self._rows > self._room:
            self._room = self._rows + self._rows // 8
            self._stack = stack.Stack(self._parameters, self._activations, self._room, keep=True)
            last = self._stack.outputs[-1]
            self._out, self._place = last.numpy(), stack.matrix(last)
        else:
            self._stack.pack()
        self._stack.each(stack.forward, self._rows, stack.matrix(x))
        return self._out[: self._rows]

    def backward(self) -> None:
        from marl.kernels import stack

        given = stack.matrix(self._x), self._place, stack.matrix(None)
        self._stack.each(stack.backward, self._rows, *given)
        self._stack.add_gradients(self._gradients)


class FusedGroup:
    """A group's networks. It lasts for as long as their parameters and gradients stay in place."""

    def __init__(self, policies: Mapping[str, Policy], mixer: Any) -> None:
        self._agents, whole = {}, slice(None)
        for name, policy in policies.items():
            dense, activations = policy.actor.dense_layers()
            parts = [(layer, whole) for layer in (*dense, policy.action_head)]
            self._agents[name] = _Network(parts, [*activations, None])
        self._mixer, self._hypernetworks = mixer, []
        if mixer is not None:
            ends = np.cumsum([0, *mixer.widths]).tolist()
            *firsts, b1 = ((mixer.first, slice(*ends[i : i + 2])) for i in range(4))
            seconds = mixer.input_weights, mixer.output_weights, mixer.output_bias
            self._hypernetworks = [
                _Network([first, (second, whole)], ["relu", None])
                for first, second in zip(firsts, seconds, strict=True)
            ] + [_Network([b1], [None])]

    def backward(self, batch: ReplayBatch) -> tuple[float, float]:
        """Add the gradient of the mean squared error. Gives that mean, and the mean of Q_tot."""
        present, target = batch.present.numpy(), batch.target.numpy()
        weights = present.max(1)
        weights /= max(weights.sum(), 1)
        outputs, places, chosen = [], [], []
        for name, network in self._agents.items():
            out = network.forward(batch.observations(name).flatten(1))
            outputs.append(out)
            places.append(np.arange(0, out.size, out.shape[1]) + batch.actions[name].numpy()[:, 0])
            chosen.append(out.take(places[-1]).reshape(batch.size, -1))
        q = np.concatenate(chosen, axis=1) * present
        by_q = np.zeros_like(q)
        if self._mixer is None:
            q_tot = q.sum(1)
            by_q[:] = (2 * weights * (q_tot - target))[:, None]
        else:
            from marl.algorithms.q_learning.fused_mixer import mix_and_back

            state, q_tot = batch.state.flatten(1), np.empty_like(weights)
            hyper = [network.forward(state) for network in self._hypernetworks]
            shape = self._mixer.widths[-1], np.float32(self._mixer.steepest or np.inf)
            level, offset = self._mixer.level.item(), self._mixer.offset.item()
            mix_and_back(q - level, *hyper, *shape, target - offset, weights, q_tot, by_q)
            q_tot += offset
        by_q *= present
        start = 0
        for out, own, values in zip(outputs, places, chosen, strict=True):
            out.fill(0)
            out.put(own, by_q[:, start : start + values.shape[1]])
            start += values.shape[1]
        for network in (*self._agents.values(), *self._hypernetworks):
            network.backward()
        return float(np.square(q_tot - target) @ weights), float(q_tot @ weights)
