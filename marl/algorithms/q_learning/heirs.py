"""What IQL's agents are owed after they leave a team whose reward they share."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.q_learning.settings import QSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.group import ReplayGroup
from marl.algorithms.replay.learner import ReplayLearner
from marl.algorithms.replay.losses import greedy_values
from marl.models.policy import Policy
from marl.models.weights import Arrays
from marl.rollouts.rollout import Columns, Rollout

INPUTS = ("observation", "legal", "previous", "memory")


class LearnerWithHeirs(ReplayLearner):
    """Keeps, for each replayed move with which an agent left, what a teammate in play saw next.

    They share one reward, so the teammate's value of that is the value of what follows the move.
    It is kept apart from the buffers, as exits are few and the heir may have another policy.
    """

    settings: QSettings
    targets: dict[str, Policy]

    def make_buffers(self, groups: Mapping[str, ReplayGroup], look_ahead: int = 1) -> None:
        super().make_buffers(groups, look_ahead)
        self._apart = {name: self.buffers[name] for name, one in groups.items() if one.per_agent}
        # By the leaver's policy and the heir's: the heir's inputs, and the move's "number" among
        # all the rows that were written to its buffer, in rising order.
        self._heirs: dict[tuple[str, str], Columns] = {}

    def _remember(self, rollouts: Mapping[str, Rollout]) -> None:
        super()._remember(rollouts)
        for name, buffer in self._apart.items():
            rollout = rollouts[name]
            if not rollout.inherits.any():
                continue
            # `rows_of` gives a row for each turn, in this order, and then one for each truncation.
            rows = rollout.observed.sum() + (rollout.final >= 0).sum()
            numbers = rollout.observed.cumsum()[rollout.inherits.ravel()] - 1
            for heir, exits, inputs in self._find_heirs(name, rollouts):
                table = inputs | {"number": numbers[exits] + buffer.written - rows}
                if (old := self._heirs.get((name, heir))) is not None:
                    table = {key: np.concatenate([old[key], table[key]]) for key in table}
                kept = table["number"] >= buffer.written - buffer.capacity
                self._heirs[name, heir] = {key: column[kept] for key, column in table.items()}

    def heirs_values(self, batch: ReplayBatch) -> Tensor:
        """[N]: the heir's target value where a move is followed by an exit, or else 0."""
        buffer, result = self._apart[batch.name], torch.zeros(batch.size, device=self.device)
        for (name, heir), table in self._heirs.items():
            if name == batch.name and len(table["number"]):
                numbers = buffer.numbers(batch.moves)
                places = np.searchsorted(table["number"], numbers).clip(
                    max=len(table["number"]) - 1
                )
                if len(moves := np.flatnonzero(table["number"][places] == numbers)):
                    inputs = {key: table[key][places[moves]] for key in INPUTS if key in table}
                    result[self.tensor(moves)] = self._best_value(heir, inputs)
        return result

    def replay_state(self) -> Arrays:
        # Numbers count back from the newest row, as loading starts anew.
        return super().replay_state() | {
            f"{self._heirs_prefix(name, heir)}{key}": (
                column - self._apart[name].written if key == "number" else column
            )
            for (name, heir), table in self._heirs.items()
            for key, column in table.items()
        }

    def load_replay_state(self, state: Arrays) -> None:
        super().load_replay_state(state)
        for name, buffer in self._apart.items():
            for heir in self._apart:
                start = self._heirs_prefix(name, heir)
                table = {k.removeprefix(start): v for k, v in state.items() if k.startswith(start)}
                if table:
                    self._heirs[name, heir] = table | {"number": table["number"] + buffer.written}

    @torch.no_grad()
    def _best_value(self, name: str, arrays: Columns) -> Tensor:
        """[K]: a policy's target value of K single steps."""
        policy, target = self.policies[name], self.targets[name]
        inputs = policy.normalize(policy.tensors(arrays))
        values, preferences = (
            network.action_head(network.actor_features(inputs)[0])
            for network in (target, policy if self.settings.double_q else target)
        )
        return greedy_values(values, preferences, inputs.get("legal"))[:, 0]

    def _heirs_prefix(self, name: str, heir: str) -> str:
        names = list(self._apart)
        return f"heirs/{names.index(name)}/{names.index(heir)}/"

    def _find_heirs(
        self, name: str, rollouts: Mapping[str, Rollout]
    ) -> Iterator[tuple[str, np.ndarray, Columns]]:
        """For each policy: which of the exits of `name` it inherits, and its inputs after them."""
        teams = self.run_spec.teams.values()
        team_of = {agent: index for index, agents in enumerate(teams) for agent in agents}
        sides = {
            policy: np.array([team_of[agent] for agent in spec.agents])
            for policy, spec in self.run_spec.policy_specs.items()
        }
        step, copy, leaver = rollouts[name].inherits.nonzero()
        unclaimed = np.ones(len(step), bool)
        for heir in self._apart:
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
