"""Replayed moves as tensors, and the policies' outputs for them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.replay.buffer import ReplayBuffer
from marl.errors import UserError
from marl.kernels.layers import dense
from marl.models.policy import Policy

# Of a sequence's rows: its moves, what is next after each of them, and all.
NOW, NEXT, EVERY = (None, -1), (1, None), (None, None)
Span = tuple[int | None, int | None]


class ReplayBatch:
    """M sequences of L moves of a group of n agents, flat and time first: N is L * M.

    Without memory, L is 1. Inputs are normalised by the statistics of now. Each tensor is read from
    the buffer when it is first asked for, so a batch does not outlast its iteration.

    Attributes:
        name: The group's: a policy's for IQL, a team's for VDN and QMIX, and otherwise "all".
        size: N.
        moves: [N], where the buffer holds them.
        discount: For the value of what is next.
        scale: [n], what the game's rewards were multiplied by.
        target: [N], what a Q-learner trains the group's value towards.
    """

    target: Tensor

    def __init__(
        self,
        name: str,
        buffer: ReplayBuffer,
        rows: np.ndarray,
        real: np.ndarray,
        policies: Mapping[str, Policy],
        discount: float,
        scale: np.ndarray,
    ) -> None:
        """`rows` and `real` are from `ReplayBuffer.sequences`, and `policies` are the group's."""
        self.name, self.size, self.moves = name, real.size, rows[:-1].ravel()
        self.discount, self.scale = discount, scale
        self._columns, self._rows, self._real = buffer.columns, rows, real.reshape(-1, 1)
        self._policies, self._any = policies, next(iter(policies.values()))
        self._device = self._any.exploration.device
        self._inputs: dict[tuple[str, Span], dict[str, Tensor]] = {}

    @cached_property
    def present(self) -> Tensor:
        """[N, n], 1 for an agent that moved and otherwise 0. Padding is 0 throughout."""
        return self._tensor((self._take("present") & self._real).astype(np.float32))

    @cached_property
    def next_present(self) -> Tensor:
        """[N, n], 1 for an agent that is still there next."""
        goes_on = self._real & (self._take("ahead") > 0)[:, None]
        return self._tensor((self._take("present", NEXT) & goes_on).astype(np.float32))

    @cached_property
    def rewards(self) -> Tensor:
        """[N, n], in the unit that is learned in."""
        return self._stored_rewards()

    @cached_property
    def actions(self) -> dict[str, Tensor]:
        """For each policy, [N * its members, action_size]."""
        return {
            name: self._tensor(
                self._members(name, "action").astype(
                    np.int64 if policy.policy_spec.choices else np.float32
                )
            )
            for name, policy in self._policies.items()
        }

    @cached_property
    def state(self) -> Tensor:
        """[N, ...] as an encoder takes it, if the group sees it."""
        return self._state(NOW)

    @cached_property
    def next_state(self) -> Tensor:
        return self._state(NEXT)

    def column(self, key: str) -> Tensor:
        """[N, ...]: one of the buffer's columns, as it was stored."""
        return self._tensor(self._take(key))

    def observations(self, name: str) -> Tensor:
        """[N * members, ...] as the encoder of the policy `name` takes them."""
        return self._policies[name].floats(self._normalized(name, NOW), "observation")

    def legal(self, name: str) -> Tensor | None:
        """Bool [N * members, actions] for the policy `name`, or None if all are."""
        return self._legal(name, NOW)

    def next_legal(self, name: str) -> Tensor | None:
        return self._legal(name, NEXT)

    def outputs(self, name: str, network: Policy) -> Tensor:
        """The action head's outputs [N * members, _] for the policy `name`, or a copy of it."""
        return self._run(name, network, NOW)

    @torch.no_grad()
    def next_outputs(self, name: str, network: Policy) -> Tensor:
        """The same for what is next."""
        if not network.memory_size:
            return self._run(name, network, NEXT)
        return self._run(name, network, EVERY).unflatten(0, (len(self._rows), -1))[1:].flatten(0, 1)

    def by_agent(self, parts: list[Tensor]) -> Tensor:
        """Each policy's [N * members, k] side by side, as [N, the sum of members * k]."""
        rows = [part.reshape(self.size, -1) for part in parts]
        return rows[0] if len(rows) == 1 else torch.cat(rows, dim=1)

    def require_same_rewards(self) -> None:
        """After a gradient step, whose targets were computed before any loss saw the batch."""
        if "rewards" in vars(self) and not torch.allclose(
            self.rewards.float(), self._stored_rewards().float(), rtol=0, atol=0, equal_nan=True
        ):
            raise UserError(
                "A loss changed batch.rewards, too late for the targets. "
                "Return the new rewards from the method rewards(self, name, rollout)."
            )

    def _stored_rewards(self) -> Tensor:
        return self._tensor(self._take("rewards") * self.scale)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _take(self, key: str, span: Span = NOW) -> np.ndarray:
        return self._columns[key].take(self._rows[slice(*span)].ravel(), axis=0)

    def _members(self, name: str, key: str, span: Span = NOW) -> np.ndarray:
        found = self._take(f"{name}/{key}", span)
        return found.reshape(-1, *found.shape[2:])

    def _state(self, span: Span) -> Tensor:
        raw = {"state": self._tensor(self._take("state", span))}
        return self._any.floats(self._any.normalize(raw), "state")

    def _legal(self, name: str, span: Span) -> Tensor | None:
        if f"{name}/legal" not in self._columns:
            return None
        legal = self._members(name, "legal", span)
        return None if legal.all() else self._tensor(legal)

    def _normalized(self, name: str, span: Span) -> dict[str, Tensor]:
        if (name, span) not in self._inputs:
            arrays = {key: self._tensor(one) for key, one in self._arrays(name, span).items()}
            self._inputs[name, span] = self._policies[name].normalize(arrays)
        return self._inputs[name, span]

    def _run(self, name: str, network: Policy, span: Span) -> Tensor:
        inputs, (layers, activations) = self._normalized(name, span), network.actor.dense_layers()
        if not layers:
            return network.action_head(network.actor_features(inputs)[0])
        seen = network.floats(inputs, "observation").flatten(1)
        return dense(seen, [*layers, network.action_head], [*activations, None])

    def _arrays(self, name: str, span: Span) -> dict[str, np.ndarray]:
        keys = [key for key in ("observation", "previous") if f"{name}/{key}" in self._columns]
        arrays = {key: self._members(name, key, span) for key in keys}
        if self._policies[name].memory_size:
            counts = {one: self._columns[f"{one}/action"].shape[1] for one in self._policies}
            start = sum(list(counts.values())[: list(counts).index(name)])
            own, rows = slice(start, start + counts[name]), self._rows[slice(*span)]
            present = self._columns["present"].take(rows, axis=0)[:, :, own]
            first = np.zeros_like(present)
            first[1:] = ~self._columns["survives"].take(rows[:-1], axis=0)[:, :, own]
            # The first step starts from the memory that it was played with.
            arrays["memory"] = self._members(name, "memory", (None, 1))
            arrays["acted"] = present.reshape(len(rows), -1)
            arrays["first"] = (first & present).reshape(len(rows), -1)
        return arrays
