"""Replayed moves as tensors, and the policies' outputs for them."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.replay.buffer import ReplayBuffer
from marl.algorithms.replay.losses import n_step_rewards
from marl.algorithms.replay.settings import ReplaySettings
from marl.models.policy import Policy


class ReplayBatch:
    """M sequences of L moves of a group of n agents, flat and time first: N is L * M.

    Without memory, L is 1. Inputs are normalised by the statistics of now. What is "next" comes
    `n_step` moves later, or at the end of the sequence if that is sooner.

    Attributes:
        name: The group's: a policy's for IQL, a team's for VDN and QMIX, and otherwise "all".
        size: N.
        present: [N, n], 1 for an agent that moved and otherwise 0. Padding is 0 throughout.
        next_present: [N, n], 1 for an agent that is still there next.
        rewards: [N, n], the discounted rewards until next, in the unit that is learned in.
        discount: [N], for the value of what is next.
        last_rows: [N], where the buffer holds the last move before what is next.
        actions: For each policy, [N * its members, action_size].
        state, next_state: [N, ...] as an encoder takes it, if the group sees it.
    """

    def __init__(
        self,
        name: str,
        buffer: ReplayBuffer,
        rows: np.ndarray,
        real: np.ndarray,
        policies: Mapping[str, Policy],
        settings: ReplaySettings,
        n_step: int,
        reward_scale: float | np.ndarray = 1.0,
    ) -> None:
        """`rows` and `real` are from `ReplayBuffer.draw`, and `policies` are the group's."""
        columns, any_policy = buffer.columns, next(iter(policies.values()))
        paid = columns["rewards"].take(rows[:-1], axis=0) * np.asarray(reward_scale, np.float32)
        rewards, counts = n_step_rewards(paid, real, n_step, settings.gamma)
        # For each move, the place in the flat `rows` of what is next.
        sequences = rows.shape[1]
        nexts = np.arange(real.size).reshape(real.shape) + counts * sequences
        last = rows.take(nexts - sequences)
        goes_on = real & (columns["ahead"].take(last) > 0)
        if not any_policy.memory_size:
            rows, nexts = np.stack([rows[0], rows.take(nexts[0])]), np.arange(sequences) + sequences
            real, goes_on, rewards, counts = real[:1], goes_on[:1], rewards[:1], counts[:1]
        moves, self.last_rows = rows[:-1].ravel(), last[: len(real)].ravel()
        self.name, self.size, self._rows = name, len(moves), rows.size

        def members(key: str, chosen: np.ndarray) -> np.ndarray:
            found = columns[key].take(chosen.ravel(), axis=0)
            return found.reshape(-1, *found.shape[2:])

        present = columns["present"].take(rows, axis=0)
        later = present.reshape(rows.size, -1).take(nexts.ravel(), axis=0)
        shared = any_policy.tensors(
            {
                "present": (present[:-1] & real[:, :, None]).reshape(later.shape),
                "later": later & goes_on.reshape(-1, 1),
                "rewards": rewards.reshape(later.shape),
                "discount": settings.gamma ** counts.ravel(),
                "nexts": nexts.ravel(),
            }
        )
        self.present, self.next_present = shared["present"].float(), shared["later"].float()
        self.rewards, self.discount = shared["rewards"], shared["discount"].float()
        self._nexts = shared["nexts"] if len(real) > 1 and n_step > 1 else slice(sequences, None)
        if "state" in columns:
            raw = any_policy.tensors({"state": columns["state"].take(rows.ravel(), axis=0)})
            states = any_policy.floats(any_policy.normalize(raw), "state")
            self.state, self.next_state = states[: self.size], self._next(states)

        self.actions: dict[str, Tensor] = {}
        self._inputs: dict[str, dict[str, Tensor]] = {}
        own = slice(0)
        for name, policy in policies.items():
            own = slice(own.stop, own.stop + columns[f"{name}/action"].shape[1])
            arrays = {"action": members(f"{name}/action", moves)}
            for key in ("observation", "legal", "previous"):
                if f"{name}/{key}" in columns:
                    arrays[key] = members(f"{name}/{key}", rows)
            if policy.memory_size:
                # The first step starts from the memory that it was played with.
                first = np.zeros_like(present)
                first[1:] = ~columns["survives"].take(rows[:-1], axis=0)
                arrays["memory"] = members(f"{name}/memory", rows[0])
                arrays["acted"] = present[:, :, own].reshape(len(rows), -1)
                arrays["first"] = (first & present)[:, :, own].reshape(len(rows), -1)
            self._inputs[name] = policy.normalize(policy.tensors(arrays))
            actions = self._inputs[name].pop("action")
            self.actions[name] = actions.long() if policy.policy_spec.choices else actions

    def outputs(self, name: str, network: Policy) -> Tensor:
        """The action head's outputs [N * members, _] for the policy `name`, or a copy of it."""
        return self._run(name, network, lambda every: every[: len(self.actions[name])])

    @torch.no_grad()
    def next_outputs(self, name: str, network: Policy) -> Tensor:
        """The same for what is next."""
        return self._run(name, network, self._next)

    def both_outputs(self, name: str, network: Policy) -> tuple[Tensor, Tensor]:
        """`outputs` and `next_outputs`, which a recurrent model gives in one pass."""
        if not network.memory_size:
            return self.outputs(name, network), self.next_outputs(name, network)
        every = self._run(name, network, lambda every: every)
        return every[: len(self.actions[name])], self._next(every.detach())

    def next_legal(self, name: str) -> Tensor | None:
        legal = self._inputs[name].get("legal")
        return None if legal is None else self._next(legal)

    def by_agent(self, parts: list[Tensor]) -> Tensor:
        """Each policy's [N * members, k] side by side, as [N, the sum of members * k]."""
        rows = [part.reshape(self.size, -1) for part in parts]
        return rows[0] if len(rows) == 1 else torch.cat(rows, dim=1)

    def _next(self, every: Tensor) -> Tensor:
        return every.unflatten(0, (self._rows, -1))[self._nexts].flatten(0, 1)

    def _run(self, name: str, network: Policy, select: Callable[[Tensor], Tensor]) -> Tensor:
        inputs = self._inputs[name]
        if network.memory_size:
            features = select(network.actor_features(inputs)[0])
        else:
            features = network.actor_features({"observation": select(inputs["observation"])})[0]
        return network.action_head(features)
