"""The adapter for `ParallelEnv`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl.envs.adapters.base import Adapter
from marl.envs.faults import Breach
from marl.envs.interfaces.lookalike import ALL, RESULTS, five_values


class ParallelAdapter(Adapter):
    """Envs in which every living agent acts in every step.

    Where agents may wait, as in an RLlib env, only those that got an observation act.
    """

    def _reset_one(self, row: int, seed: int) -> None:
        observations, infos = self.envs[row].reset(seed=seed)
        self._read(row, observations, {}, {}, infos or {})

    def _step_one(self, row: int, actions: Sequence[np.ndarray]) -> None:
        chosen = {
            self._ids[column]: self._action_codecs[column].decode(actions[column][row])
            for column, acting in enumerate(self.acting[row].tolist())
            if acting
        }
        unasked = [agent for agent in self.envs[row].agents if agent not in chosen]
        result = self.envs[row].step(chosen)
        try:
            observations, rewards, terminations, truncations, infos = result
            infos = infos or {}
            self._pay_all(row, rewards, self._shaped(infos))
            self._read(row, observations, terminations, truncations, infos)
        except (ValueError, TypeError, AttributeError):
            for name, value in zip(RESULTS, five_values(result), strict=True):
                if not isinstance(value, Mapping):
                    problem = f"The {name} that step() returns are {value!r:.60}."
                    raise Breach("interface", problem, "Return a dict, keyed by agent.") from None
            raise
        for agent in () if self.spec.may_wait else unasked:
            if self.acting[row, self._column(agent)]:
                self._faults.refuse(
                    "agents",
                    f"{agent} stays in env.agents while its terminated or truncated flag rises and "
                    "drops again, so it may have missed a move.",
                    "Take it out of env.agents for as long as it is away, or raise no flag.",
                )

    def _read(self, row: int, observations: Any, ends: Any, cuts: Any, infos: Any) -> None:
        present = {self._column(agent) for agent in self.envs[row].agents}
        all_ended, all_cut = ends.get(ALL, False), cuts.get(ALL, False)
        self._keep_infos(row, infos)
        for column, was_alive in enumerate(self.alive[row].tolist()):
            agent = self._ids[column]
            observation = observations.get(agent)
            terminated, truncated = ends.get(agent, False), cuts.get(agent, False)
            if (all_ended or all_cut) and not (terminated or truncated):
                # "__all__" is often raised among the terminations for a time limit too.
                terminated, truncated = not all_cut, all_cut
            if column in present and not (terminated or truncated):
                if observation is not None:
                    self._observe(row, column, observation, infos.get(agent), True)
                elif not self.spec.may_wait:
                    raise Breach(
                        "observations",
                        f"The game gave no observation for {agent}, which is in env.agents.",
                        "Observe every living agent, or write the game as an AECEnv.",
                    )
                if not was_alive or self.spec.may_wait:
                    self.alive[row, column] = True
                    self.acting[row, column] = observation is not None
            elif was_alive:
                self._leave(row, column, terminated, truncated)
                # With no last observation, the one before it stands in for the bootstrap.
                if observation is not None and self.truncated[row, column]:
                    self._observe(row, column, observation, infos.get(agent), False)
