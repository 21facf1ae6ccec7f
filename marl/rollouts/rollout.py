"""One policy's moves in one iteration, as columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Rollout:
    """Arrays over [T, B, n]: steps, copies of the game, and the policy's agents.

    All policies' rollouts of one iteration line up in T and B. The last step only holds what the
    agents see next, to bootstrap from. In a turn-based game, a move whose outcome is still open
    when the rollout ends is no move of this one: it is step 0 of the next.

    Attributes:
        agent_inputs: What the policy was given, raw, by name: "observation", and where its spec has
            them "legal", "present", "previous" and "memory", and a "teacher"'s labels. Meaningful
            where `observed`; the memory everywhere.
        team_inputs: [T, B, ...], which its agents have in common: "state" and "team_memory".
            In a turn-based game the state is among the `agent_inputs`.
        observed: It was a learning agent's turn.
        ended: The episode ended in this step, for everyone.
        acted: It moved, and the outcome is known. Every array below is meaningful only here.
        first: The first move of an agent's life, before which its memory is zero.
        actions: [T, B, n, action_size], as the policy gave them: continuous ones about [-1, 1].
        log_probs: Of those actions, for a stochastic head.
        rewards: All the training reward from the move until the agent's next turn, or its end.
        terminated: No move of this agent follows.
        inherits: It left a team that shares its reward, and is owed what the others go on to earn.
        next_step: The step at which the agent sees its next observation, if it lives on.
        final: If the agent was truncated, the row of `finals` that it saw last. Otherwise -1.
        agent_finals, team_finals: The inputs at K truncations, [K * n, ...] and [K, ...].
        infos: For each key of `env.info_columns`, the agent's own values, summed as `rewards` are.
    """

    agent_inputs: Columns
    team_inputs: Columns
    observed: np.ndarray
    ended: np.ndarray
    acted: np.ndarray
    first: np.ndarray
    actions: np.ndarray
    log_probs: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    inherits: np.ndarray
    next_step: np.ndarray
    final: np.ndarray
    agent_finals: Columns
    team_finals: Columns
    infos: Columns = field(default_factory=dict)

    @cached_property
    def observations(self) -> np.ndarray:
        """[T, B, n, ...]: what each move was made on, raw. Zeros where there was none."""
        return _only(self.acted, self.agent_inputs["observation"].copy())

    @cached_property
    def next_observations(self) -> np.ndarray:
        """What the agent saw on its next turn, or as it was truncated. Zeros if it terminated."""
        seen = self.following(self.agent_inputs["observation"], self.agent_finals["observation"])
        return _only(self.acted & ~self.terminated, seen)

    @property
    def timing(self) -> Columns:
        """How the moves follow each other and end, as keywords for `marl.advantages`."""
        ends = {"terminated": self.terminated, "truncated": self.final >= 0}
        return ends | {"acted": self.acted, "next_step": self.next_step}

    @cached_property
    def inputs(self) -> Columns:
        """`agent_inputs`, and any "state" as a read-only view with an entry for each agent."""
        if (state := self.team_inputs.get("state")) is None:
            return self.agent_inputs
        shape = (*self.acted.shape, *state.shape[2:])
        return self.agent_inputs | {"state": np.broadcast_to(state[:, :, None], shape)}

    @cached_property
    def finals(self) -> Columns:
        """`agent_finals`, and a copy of any "state" for each agent."""
        if (state := self.team_finals.get("state")) is None:
            return self.agent_finals
        return self.agent_finals | {"state": state.repeat(self.acted.shape[2], axis=0)}

    @property
    def continues(self) -> np.ndarray:
        """The agent moves again in the same episode."""
        return self.acted & ~self.terminated & (self.final < 0)

    def following(self, column: np.ndarray, finals: np.ndarray) -> np.ndarray:
        """For a column [T, B, n, ...] and its values for `finals`: what follows each move.

        It is arbitrary after a termination.
        """
        _, copies, agents = self.acted.shape
        result = column[self.next_step, np.arange(copies)[:, None], np.arange(agents)]
        truncated = self.final >= 0
        result[truncated] = finals[self.final[truncated]]
        return result

    def copies(self, rows: slice) -> "Rollout":
        """The part that some copies of the game played."""
        team = {name: column[:, rows] for name, column in self.team_inputs.items()}
        return replace(self._mapped(lambda grid: grid[:, rows]), team_inputs=team)

    def one_by_one(self) -> "Rollout":
        """[T, B, n] as [T, B * n, 1], without what the agents have in common."""
        apart = self._mapped(lambda grid: grid.reshape(len(grid), -1, 1, *grid.shape[3:]))
        return replace(apart, team_inputs={}, team_finals={})

    def _mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Rollout":
        inputs = {name: change(column) for name, column in self.agent_inputs.items()}
        grids = {name: change(getattr(self, name)) for name in GRIDS}
        infos = {name: change(column) for name, column in self.infos.items()}
        return replace(self, agent_inputs=inputs, infos=infos, **grids)  # type: ignore[arg-type]


GRIDS = [one.name for one in fields(Rollout) if one.type is np.ndarray]


def _only(wanted: np.ndarray, grid: np.ndarray) -> np.ndarray:
    grid[~wanted] = 0
    return grid


def join(parts: Sequence[Rollout]) -> Rollout:
    """Several runners' rollouts side by side."""
    if len(parts) == 1:
        return parts[0]

    def columns(name: str, axis: int) -> Columns:
        each = [getattr(part, name) for part in parts]
        return {key: np.concatenate([one[key] for one in each], axis) for key in each[0]}

    grids = {name: [getattr(part, name) for part in parts] for name in GRIDS}
    starts = np.cumsum([0, *(len(part.agent_finals["observation"]) for part in parts[:-1])])
    grids["final"] = [
        np.where(part.final < 0, -1, part.final + start)
        for part, start in zip(parts, starts, strict=True)
    ]
    return Rollout(
        agent_inputs=columns("agent_inputs", 1),
        team_inputs=columns("team_inputs", 1),
        agent_finals=columns("agent_finals", 0),
        team_finals=columns("team_finals", 0),
        infos=columns("infos", 1),
        **{name: np.concatenate(arrays, 1) for name, arrays in grids.items()},
    )
