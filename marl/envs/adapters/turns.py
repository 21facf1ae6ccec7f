"""The adapter for `AECEnv`, which has two accounts of its rewards and infos that persist."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl.envs.adapters.base import Adapter
from marl.envs.faults import Breach
from marl.envs.plugin import TRAINING_REWARD

# After this many steps that paid something, a game is trusted to clear its rewards.
WATCHED_REWARDS = 200
DEAD_STEP = "Begin step() by calling _was_dead_step(action) for such an agent."


class _Read(float):
    """A training reward that has been read. If `info` still holds it, it was not set anew."""


class _Paid(float):
    """A reward that has been paid. It shows in `env.rewards` if that is kept, or added to."""

    def __add__(self, other: Any) -> Any:
        total = float(self) + other
        return total if np.ndim(total) else _Paid(total)

    def __sub__(self, other: Any) -> Any:
        return self + -other


@dataclass
class _Account:
    """One agent's `env.rewards` in one episode, to compare with what `last()` reports."""

    moved: bool = False
    since_move: float = 0.0
    for_move: float = 0.0
    latest: float = 0.0
    total: float = 0.0
    total_for_moves: float = 0.0
    largest: float = 0.0
    opening: float = 0.0

    def add(self, reward: float, mover: bool) -> None:
        if mover:
            self.moved, self.since_move, self.for_move = True, 0.0, reward
            self.total_for_moves += reward
        self.since_move += reward
        self.total += reward
        self.latest, self.largest = reward or self.latest, max(self.largest, abs(reward))

    def explains(self, reported: float) -> bool:
        """Whether `last()` only sums the same rewards wrongly, and holds none of its own."""
        others = self.since_move - self.for_move, self.total - self.total_for_moves
        sums = (0.0, self.for_move, self.latest, self.total, self.total_for_moves, *others)
        return not self.moved or any(self.close(reported, one) for one in sums)

    def close(self, one: float, other: float) -> bool:
        return math.isclose(one, other, rel_tol=1e-4, abs_tol=1e-4 * min(self.largest, 1))


class TurnAdapter(Adapter):
    """Envs in which a step is one move. The turns of agents that have left are skipped."""

    infos_last = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._rewards_to_watch = WATCHED_REWARDS
        self._just_paid: set[int] = set()
        self._accounts: dict[int, list[_Account]] = {}

    def _reset_one(self, row: int, seed: int) -> None:
        (env := self.envs[row]).reset(seed=seed)
        self._collect(row, {}, env.infos)
        self._accounts[row] = [_Account() for _ in self._ids]
        # An ante is reported with the first step, if both of the game's accounts have it.
        for agent, reward in getattr(env, "_cumulative_rewards", {}).items():
            if np.any(reward) and np.array_equal(reward, env.rewards.get(agent, 0)):
                account = self._accounts[row][column := self._column(agent)]
                account.opening = self._number(column, reward)
                account.add(account.opening, mover=False)
                self._just_paid.add(row)
        self._advance(row)

    def _step_one(self, row: int, actions: Sequence[np.ndarray]) -> None:
        env, mover = self.envs[row], int(self.acting[row].argmax())
        action = self._action_codecs[mover].decode(actions[mover][row])
        if self._rewards_to_watch and row in self._just_paid:
            self._rewards_to_watch -= 1
            self._step_watching_rewards(env, action)
        else:
            env.step(action)
        self.acting[row, mover] = False
        self._collect(row, env.rewards, env.infos)
        paid = self.rewards[row].tolist()
        (self._just_paid.add if any(paid) else self._just_paid.discard)(row)
        for column, (reward, account) in enumerate(zip(paid, self._accounts[row], strict=True)):
            if account.opening:
                self.rewards[row, column], account.opening = reward + account.opening, 0.0
            # last() cannot report what is paid to an agent that is not in the game.
            if column == mover or (reward and self._ids[column] in env.agents):
                account.add(reward, column == mover)
        self._advance(row)

    def _step_watching_rewards(self, env: Any, action: Any) -> None:
        """Step, and refuse a game in which the last step's rewards are still there afterwards."""
        rewards = env.rewards
        marked = {
            agent: reward
            for agent, reward in rewards.items()
            if isinstance(reward, int | float | np.number) and reward
        }
        rewards.update({agent: _Paid(reward) for agent, reward in marked.items()})
        env.step(action)
        left_over = [agent for agent in marked if isinstance(rewards.get(agent), _Paid)]
        rewards.update({agent: float(rewards[agent]) for agent in left_over})
        if left_over and env.rewards is rewards:
            self._faults.refuse(
                "rewards",
                f"{left_over[0]}'s entry in env.rewards stays set, so it is paid again each turn.",
                "Call self._clear_rewards() in step(), before setting that step's rewards.",
            )

    def _collect(self, row: int, rewards: Any, infos: Any) -> None:
        self._keep_infos(row, infos)
        # An info lasts until the game replaces it, and its reward is for one step.
        shaped = {a: value for a, value in self._shaped(infos).items() if type(value) is not _Read}
        self._pay_all(row, rewards, shaped)
        for agent in shaped:
            infos[agent][TRAINING_REWARD] = _Read(self._learned[row, self._column(agent)])

    def _advance(self, row: int) -> None:
        env = self.envs[row]
        for _ in range(len(self._ids) + 1):
            if not env.agents:
                break
            agent, column = env.agent_selection, self._column(env.agent_selection)
            observation, reward, terminated, truncated, info = env.last()
            self._compare_rewards(row, column, reward)
            leaving = terminated or truncated
            if observation is not None and not terminated:
                self._observe(row, column, observation, info, not leaving)
            if not leaving:
                if observation is None:
                    problem = f"It is {agent}'s turn, but observe() gives None."
                    raise Breach("observations", problem, "Return its observation.")
                self.acting[row, column] = True
                break
            self._leave(row, column, terminated, truncated)
            self._accounts[row][column] = _Account()
            try:
                env.step(None)
            except (TypeError, IndexError, KeyError, ValueError, AssertionError) as error:
                problem = f"step(None) raises {error!r:.80} for {agent}, which has left the game."
                raise Breach("agents", problem, DEAD_STEP) from error
        else:
            problem = f"The game keeps selecting {agent}, which has left it."
            raise Breach("agents", problem, DEAD_STEP)
        present = {self._column(agent) for agent in env.agents}
        for column, agent in enumerate(self._ids):
            if column in present:
                self.alive[row, column] = True
            elif self.alive[row, column]:
                self._leave(row, column, False, env.truncations.get(agent, False))

    def _compare_rewards(self, row: int, column: int, reported: Any) -> None:
        account = self._accounts[row][column]
        if not isinstance(reported, int | float):
            reported = self._number(column, reported)
        if account.close(reported, account.since_move) or not math.isfinite(account.since_move):
            return
        problem = (
            f"last() gives {self.spec.agents[column]} a reward of {reported:g}, but its "
            f"env.rewards since its move sum to {account.since_move:g}."
        )
        if account.explains(reported):
            self._faults.warn("rewards", problem, "marl learns from env.rewards, not from last().")
        else:
            self._faults.refuse(
                "rewards",
                problem,
                "In step(), call self._clear_rewards(), put every reward in self.rewards, "
                "and then call self._accumulate_rewards().",
            )
