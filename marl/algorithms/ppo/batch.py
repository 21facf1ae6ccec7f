"""A rollout's moves as tensors, and the minibatches that a network is trained on."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl.algorithms import speed
from marl.models.distributions import Distribution
from marl.models.policy import Policy
from marl.rollouts.rollout import Columns, Rollout


def flat(column: np.ndarray) -> np.ndarray:
    """[T, B, n, ...] as [T * B * n, ...]."""
    return column.reshape(math.prod(column.shape[:3]), *column.shape[3:])


@dataclass(frozen=True)
class ActorOutput:
    """What an actor gives for N moves.

    Attributes:
        features: [N, width], which the action head reads.
        logits: [N, options] before any mask, or the means of a continuous action.
        distribution: Over the legal actions. It has `log_prob(actions)`, `entropy()`,
            `parameters()` and `kl(parameters)`.
    """

    features: Tensor
    logits: Tensor
    distribution: Distribution


class Minibatch(Mapping[str, Tensor]):
    """N moves of one policy: a mapping from the name of a `TrainBatch` column to its [N, ...] rows.

    It may be only a block of a gradient step's moves, and some rows may be padding. So a loss gives
    a value for each row, and leaves the mean to the learner.

    Attributes:
        name, policy: The policy's.
        cells: [N], the rows' places in the columns.
        weights: [N], 1 for a move and 0 for padding. None if there is no padding.
    """

    def __init__(self, batch: "TrainBatch", cells: np.ndarray, finals: bool = False) -> None:
        """`cells` is [N], or for sequences [steps, N / steps]. They may be rows of the `finals`."""
        self.name, self.policy, self._agents = batch.name, batch.policy, batch.agents
        self._columns, self._team = batch.finals if finals else (batch.columns, batch.team_columns)
        self.metrics: dict[str, Tensor] = {}
        arrays = {"cells": cells.ravel()}
        padded = not finals and (batch.by_step or cells.ndim == 2)
        if padded and not (acted := batch.acted[cells]).all():
            arrays["weights"] = acted.ravel().astype(np.float32)
        if cells.ndim == 2:
            arrays["first"] = batch.first[cells] & acted
            if batch.takes_turns:
                arrays["acted"] = acted
            if "team_memory" in self._team:
                arrays["team_first"] = batch.episode_starts[cells[:, :: self._agents]]
        self._rows = self.policy.tensors(arrays)
        self.cells, self.weights = self._rows.pop("cells"), self._rows.pop("weights", None)
        # A sequence starts from the memory that it was played with.
        self._starts = self.cells[: cells.shape[-1]]

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._rows:
            cells = self._starts if name.endswith("memory") else self.cells
            if name in self._columns:
                self._rows[name] = self._columns[name].index_select(0, cells)
            else:
                self._rows[name] = self._of_team(name, cells)
        return self._rows[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows or name in self._columns or name in self._team

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns | self._team | self._rows)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _of_team(self, name: str, cells: Tensor) -> Tensor:
        """The state is by far the largest column, so it is stored raw and normalised only here."""
        steps = (cells if name == "state" else cells[:: self._agents]) // self._agents
        rows = self._team[name].index_select(0, steps)
        return rows if name == "team_memory" else self.policy.normalize({"state": rows})["state"]

    def log(self, name: str, values: Tensor) -> None:
        """Log the mean of [N] values as `learner/POLICY/NAME`, in place of a term of that name."""
        self.metrics[name] = values

    @property
    def real(self) -> Tensor | slice:
        """An index of the rows that are not padding."""
        return slice(None) if self.weights is None else self.weights > 0

    def log_prob(self) -> Tensor:
        """[N]: of the actions that were played, under the policy as it is now."""
        return self.actor().distribution.log_prob(self["action"])

    def actor(self) -> ActorOutput:
        """Run the actor."""
        features, _ = self.policy.actor_features(self)
        logits = self.policy.logits(features, self)
        return ActorOutput(features, logits, self.policy.distribution(logits, self.get("legal")))


class TrainBatch:
    """One policy's moves in one iteration, as flat columns.

    A unit of shuffling is a move, or all the agents' moves in a step if the policy or its critic
    takes them together. For a recurrent policy it is a sequence of those.

    Attributes:
        name, policy: The policy's.
        rollout: The moves as they were sampled, [T, B, n, ...].
        columns: [T * B * n, ...] each: the policy's normalised inputs, "action", "log_prob",
            "advantage", the critic's "value" and "target", and whatever is added. A minibatch
            also has the "state", if there is one.
        count: How many moves were made.
        values, next_values: [T, B, n], the critic's values of each move and of what follows it, in
            the unit of the rewards.
        fused: What `fused.py` keeps from one minibatch of a part to the next.
        has_unit: The targets go into the running statistics that standardise values.
    """

    def __init__(
        self, name: str, rollout: Rollout, policy: Policy, sequence_length: int, has_unit: bool
    ) -> None:
        self.name, self.rollout, self.policy, self.has_unit = name, rollout, policy, has_unit
        self.fused: dict[str, Any] = {}
        self.count = int(rollout.acted.sum())
        self.agents = rollout.acted.shape[2]
        inputs = {name: flat(column) for name, column in rollout.agent_inputs.items()}
        team = {name: c.reshape(-1, *c.shape[2:]) for name, c in rollout.team_inputs.items()}
        self.columns, self.team_columns = self._tensors(inputs, team)
        self.finals = self._tensors(rollout.agent_finals, rollout.team_finals)
        self.add(action=rollout.actions, log_prob=rollout.log_probs)
        self.acted, self.first = flat(rollout.acted), flat(rollout.first)
        self.by_step = policy.policy_spec.joint or policy.policy_spec.critic == "team"
        # A unit's cells are its first agent's, plus these.
        self._offsets = np.arange(self.agents if self.by_step else 1)
        made = self.acted.reshape(-1, len(self._offsets)).any(1)
        self._units = np.flatnonzero(made)
        if policy.memory_size:
            self._units = _sequences(made.reshape(len(rollout.acted), -1), sequence_length)
            self.episode_starts = np.roll(rollout.ended, 1, axis=0).ravel()
            steps = np.arange(len(rollout.acted))[:, None, None]
            self.takes_turns = bool((rollout.continues & (rollout.next_step > steps + 1)).any())
        self.values = self._values(rollout.observed.ravel()).reshape(rollout.acted.shape)
        truncations = np.isin(np.arange(len(self.finals[0]["observation"])), rollout.final)
        self.next_values = rollout.following(self.values, self._values(truncations, finals=True))

    def made(self, name: str) -> Tensor:
        """A column's rows for the moves that were made."""
        return self.columns[name][self.policy.tensors({"acted": self.acted})["acted"]]

    def add(self, **grids: np.ndarray) -> None:
        """Add or replace columns, given as [T, B, n, ...]."""
        self.columns |= self.policy.tensors({name: flat(grid) for name, grid in grids.items()})

    @torch.no_grad()
    def compute(self, function: Callable[[Minibatch], Tensor]) -> Tensor:
        """A column of what `function` gives for each move, with zeros where none was made."""
        column = self.columns["log_prob"].new_zeros(len(self.acted))
        for index, block in enumerate(self.blocks(self._units)):
            values = function(block)
            if not index:
                column = values.new_zeros(len(column), *values.shape[1:])
            column[block.cells[block.real]] = values[block.real]
        return column

    def minibatches(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Exactly `count` minibatches that hold each move once, each as its units."""
        return np.array_split(rng.permutation(self._units), count)

    def cells(self, units: np.ndarray) -> np.ndarray:
        """Their moves' places in the columns: [N], or for sequences [steps, N / steps]."""
        cells = units.T[..., None] * len(self._offsets) + self._offsets
        return cells.reshape(*units.shape[1:], -1)

    def blocks(self, units: np.ndarray, finals: bool = False) -> Iterator[Minibatch]:
        """Their moves, as many at a time as a network is run on."""
        # A recurrent step should be wide, as its cost is mostly that of the calls.
        rows, width = speed.block_rows(self.policy) * units.ndim, len(self._offsets)
        count = min(len(units), math.ceil(units.size * width / rows))
        for part in np.array_split(units, count) if count else ():
            yield Minibatch(self, self.cells(part), finals)

    @torch.no_grad()
    def _values(self, seen: np.ndarray, finals: bool = False) -> np.ndarray:
        """The critic's values of the rows that are `seen`, each as a single step."""
        policy, units = self.policy, np.flatnonzero(seen.reshape(-1, len(self._offsets)).any(1))
        values = policy.exploration.new_zeros(len(seen))
        for block in self.blocks(units, finals):
            values[block.cells] = policy.values(block)
        return policy.value_normalizer.restore(values).cpu().numpy()

    def _tensors(self, agents: Columns, team: Columns) -> tuple[dict[str, Tensor], ...]:
        shared = self.policy.tensors(team)
        if "state" in shared:
            shared["team_state"] = shared["state"]
        return self.policy.normalize(self.policy.tensors(agents)), shared


def _sequences(made: np.ndarray, length: int) -> np.ndarray:
    """Flat places [sequences, steps] that cover `made` [T, lanes]. The last step is padding."""
    steps, lanes = len(made) - 1, made.shape[1]
    pieces = math.ceil(steps / length)
    length = math.ceil(steps / pieces)
    times = np.arange(pieces * length).clip(max=steps).reshape(pieces, 1, length)
    places = (times * lanes + np.arange(lanes)[:, None]).reshape(-1, length)
    return places[made.ravel()[places].any(axis=1)]
