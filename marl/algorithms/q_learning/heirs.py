"""What IQL's agents are owed after they leave a team whose reward they share."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.buffer import ReplayBuffer
from marl.algorithms.run_spec import RunSpec
from marl.models.weights import Arrays
from marl.rollouts.rollout import Columns, Rollout

INPUTS = ("observation", "legal", "previous", "memory")


class Heirs:
    """For each replayed move with which an agent left, what a teammate in play saw next.

    They share one reward, so the teammate's value of that is the value of what follows the move.
    It is kept apart from the buffers, as exits are few and the heir may have another policy.
    """

    def __init__(self, run_spec: RunSpec, buffers: Mapping[str, ReplayBuffer]) -> None:
        self._run_spec, self._buffers = run_spec, buffers
        # By the leaver's policy and the heir's: the heir's inputs, and the move's "number" among
        # all the rows that were written to its buffer, in rising order.
        self._tables: dict[tuple[str, str], Columns] = {}

    def add(self, rollouts: Mapping[str, Rollout]) -> None:
        """Note the exits in rollouts whose rows have just been added to the buffers."""
        for name, buffer in self._buffers.items():
            rollout = rollouts[name]
            if not rollout.inherits.any():
                continue
            # `rows_of` gives a row for each turn, in this order, and then one for each truncation.
            rows = rollout.observed.sum() + (rollout.final >= 0).sum()
            numbers = rollout.observed.cumsum()[rollout.inherits.ravel()] - 1
            for heir, exits, inputs in self._find(name, rollouts):
                table = inputs | {"number": numbers[exits] + buffer.written - rows}
                if (old := self._tables.get((name, heir))) is not None:
                    table = {key: np.concatenate([old[key], table[key]]) for key in table}
                kept = table["number"] >= buffer.written - buffer.capacity
                self._tables[name, heir] = {key: column[kept] for key, column in table.items()}

    def values(self, batch: ReplayBatch, value: Callable[[str, Columns], Tensor]) -> Tensor:
        """[N]: the heir's `value` of its inputs where a move is followed by an exit, or else 0."""
        buffer, result = self._buffers[batch.name], torch.zeros_like(batch.discount)
        for (name, heir), table in self._tables.items():
            if name == batch.name and len(table["number"]):
                numbers = buffer.numbers(batch.last_rows)
                places = np.searchsorted(table["number"], numbers).clip(
                    max=len(table["number"]) - 1
                )
                if len(moves := np.flatnonzero(table["number"][places] == numbers)):
                    inputs = {key: table[key][places[moves]] for key in INPUTS if key in table}
                    result[torch.as_tensor(moves)] = value(heir, inputs)
        return result

    def arrays(self) -> Arrays:
        """For a checkpoint. Numbers count back from the newest row, as loading starts anew."""
        return {
            f"{self._prefix(name, heir)}{key}": (
                column - self._buffers[name].written if key == "number" else column
            )
            for (name, heir), table in self._tables.items()
            for key, column in table.items()
        }

    def load_arrays(self, arrays: Arrays) -> None:
        """After the buffers have been loaded."""
        for name, buffer in self._buffers.items():
            for heir in self._buffers:
                start = self._prefix(name, heir)
                table = {k.removeprefix(start): v for k, v in arrays.items() if k.startswith(start)}
                if table:
                    self._tables[name, heir] = table | {"number": table["number"] + buffer.written}

    def _prefix(self, name: str, heir: str) -> str:
        names = list(self._buffers)
        return f"heirs/{names.index(name)}/{names.index(heir)}/"

    def _find(
        self, name: str, rollouts: Mapping[str, Rollout]
    ) -> Iterator[tuple[str, np.ndarray, Columns]]:
        """For each policy: which of the exits of `name` it inherits, and its inputs after them."""
        teams = self._run_spec.teams.values()
        team_of = {agent: index for index, agents in enumerate(teams) for agent in agents}
        sides = {
            policy: np.array([team_of[agent] for agent in spec.agents])
            for policy, spec in self._run_spec.policy_specs.items()
        }
        step, copy, leaver = rollouts[name].inherits.nonzero()
        unclaimed = np.ones(len(step), bool)
        for heir in self._buffers:
            rollout = rollouts[heir]
            final = rollout.final[step, copy]
            in_play = rollout.observed[step + 1, copy] & ~rollout.ended[step, copy] | (final >= 0)
            in_play &= (sides[heir] == sides[name][leaver, None]) & unclaimed[:, None]
            if len(exits := np.flatnonzero(in_play.any(1))):
                unclaimed[exits], place = False, in_play[exits].argmax(1)
                last, inputs = final[exits, place], {}
                for key in rollout.agent_inputs.keys() & INPUTS:
                    inputs[key] = rollout.agent_inputs[key][step[exits] + 1, copy[exits], place]
                    inputs[key][last >= 0] = rollout.agent_finals[key][last[last >= 0]]
                yield heir, exits, inputs
