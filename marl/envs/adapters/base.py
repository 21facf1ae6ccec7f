"""What the adapters of parallel and turn-based envs share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from marl.config.env import Reduction
from marl.envs.adapters.info import InfoMetrics, mark_counted
from marl.envs.adapters.info_columns import InfoColumns
from marl.envs.batched import BatchedEnv
from marl.envs.faults import Breach, Faults
from marl.envs.game_code import GameCode
from marl.envs.inspection import FIT, inspect_mask, inspect_observation, inspect_spaces
from marl.envs.interfaces.lookalike import find_method
from marl.envs.plugin import TRAINING_REWARD
from marl.envs.spaces import find_mask
from marl.envs.spec import GameSpec
from marl.errors import UserError

# The first observations are all inspected, and later ones are sampled. The gap is a prime, so
# that it comes round to every agent and copy.
EARLY_OBSERVATIONS = 300
INSPECT_EVERY = 499


class Adapter(BatchedEnv):
    """A list of PettingZoo envs, which are stepped one after another.

    Attributes:
        envs: The reference envs.
        early: How many more observations are all inspected.
    """

    infos_last = False

    def __init__(
        self,
        spec: GameSpec,
        ids: Sequence[Any],
        envs: Sequence[Any],
        rng: np.random.Generator,
        faults: Faults,
        metrics: Callable[[Any], Mapping[str, float]] | None,
        reductions: Mapping[str, Reduction],
    ) -> None:
        super().__init__(spec, len(envs), rng)
        self.envs, self._faults, self._metrics = envs, faults, metrics
        self.training_rewards = self._learned = np.zeros_like(self.rewards)
        self.render_fps = (getattr(envs[0], "metadata", None) or {}).get("render_fps") or 10
        self.early: float = EARLY_OBSERVATIONS
        self._until_inspection = 0
        self._code = GameCode(spec.name)
        # PettingZoo allows any hashable as an agent, and the spec has its text.
        self._ids = list(ids)
        self._columns = {agent: column for column, agent in enumerate(self._ids)}
        self._encoders = [codec.encode for codec in spec.observation_codecs.values()]
        self._action_codecs = list(spec.action_codecs.values())
        self._has_masked = False
        self._firsts: dict[str, np.ndarray] = {}
        self._infos = InfoMetrics(self._ids, self.size, reductions, self.infos_last)
        self._info_columns = InfoColumns(self._ids, self.size, spec.info_columns, self.infos_last)
        self.infos = self._info_columns.arrays
        self._states = np.zeros((self.size, spec.state_size), spec.state_dtype)

    @abstractmethod
    def _reset_one(self, row: int, seed: int) -> None: ...

    @abstractmethod
    def _step_one(self, row: int, actions: Sequence[np.ndarray]) -> None: ...

    def reset(self, rows: np.ndarray) -> None:
        self.acting[rows] = self.alive[rows] = False
        self._info_columns.reset(rows)
        for observations in self.observations:
            observations[rows] = 0
        # Some games replace their generator on a reset with no seed, so every reset gets one.
        seeds = self.rng.integers(2**31, size=len(rows)).tolist()
        # Beyond every seed of a copy, so that the global generators repeat none of theirs.
        self._code.seed(2**31 + sum(seeds) % 2**31)
        with self._code:
            for row, seed in zip(rows.tolist(), seeds, strict=True):
                self._infos.reset(row)
                self._reset_one(row, seed)
                self._check_agents_kept(row)
        self.done[rows] = False
        if not self.acting[rows].any(axis=1).all():
            fix = "Set self.agents = list(self.possible_agents) in reset()."
            raise Breach("agents", "No agent is to act after reset().", fix)

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self.rewards[:] = self._learned[:] = 0
        self.terminated[:] = self.truncated[:] = False
        self._infos.begin_step(self.acting, self.alive)
        self._info_columns.begin_step(self.acting)
        with self._code:
            for row in np.flatnonzero(~self.done).tolist():
                self._step_one(row, actions)
        self._info_columns.end_step(self.acting | ~self.alive)
        self.done[:] = ~self.alive.any(axis=1)

    def state(self) -> np.ndarray:
        with self._code:
            for row, done in enumerate(self.done.tolist()):
                try:
                    self._read_state(row)
                except Exception:
                    # Many games have no state once their agents are gone: the last one stands in.
                    if not done:
                        raise
        return self._states.copy()

    def metrics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return self._infos.metrics(rows, [self.plugin_metrics(row) for row in rows])

    def plugin_metrics(self, row: int) -> dict[str, float]:
        """What `EnvPlugin.metrics` says of one copy."""
        if self._metrics is None:
            return {}
        with self._code:
            return dict(self._metrics(self.envs[row]))

    def render(self, row: int) -> np.ndarray | None:
        with self._code:
            try:
                picture = self.envs[row].render()
            except NotImplementedError:
                return None
        return picture if isinstance(picture, np.ndarray) and picture.ndim in (2, 3) else None

    def teacher_observations(self, agent: str, rows: np.ndarray) -> np.ndarray:
        codec = self.spec.codec_for(self.spec.teacher_spaces[agent])
        own_id = self._ids[self.spec.agents.index(agent)]
        with self._code:
            views = (self.envs[row].unwrapped.teacher_observation(own_id) for row in rows)
            return np.array([codec.encode(view).copy() for view in views], codec.dtype)

    def call(self, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        with self._code:
            found = [find_method(env, method) for env in self.envs]
            if not all(found):
                raise UserError(f"{self.spec.name} has no method {method}. Add it to the game.")
            return [one(*args, **kwargs) for one in found]

    def close(self) -> None:
        with self._code:
            for env in self.envs:
                env.close()

    def _column(self, agent: Any) -> int:
        if agent not in self._columns:
            problem = f"The game pays or brings in {agent!r}, which is none of its agents."
            raise Breach("agents", problem, "Add it to possible_agents, or leave it out.")
        return self._columns[agent]

    def _check_agents_kept(self, row: int) -> None:
        env = self.envs[row]
        if len(env.agents) < len(self._ids) and env.agents is env.possible_agents:
            raise Breach(
                "agents",
                "env.agents is possible_agents itself, so agents that leave are lost from both.",
                "Make a copy in reset(): self.agents = list(self.possible_agents).",
            )

    def _observe(self, row: int, column: int, observation: Any, info: Any, acting: bool) -> None:
        self._until_inspection -= 1
        if self._until_inspection < 0:
            self._inspect(row, column, observation, info, acting)
            self.early -= 1
            self._until_inspection = 0 if self.early > 0 else INSPECT_EVERY - 1
        try:
            self.observations[column][row] = self._encoders[column](observation)
            if (mask := find_mask(observation, info)) is not None:
                self.legal[column][row] = self._action_codecs[column].flat_mask(mask)
                self._has_masked = True
            elif self._has_masked and acting:
                self.legal[column][row] = True
        except (ValueError, KeyError, TypeError, IndexError, AssertionError) as error:
            self._inspect(row, column, observation, info, acting)
            problem = f"{self.spec.agents[column]}'s observation does not fit its space ({error})."
            raise Breach("observations", problem, FIT) from None

    def _inspect(self, row: int, column: int, observation: Any, info: Any, acting: bool) -> None:
        agent = self.spec.agents[column]
        if acting:
            inspect_spaces(self.spec, agent, self.envs[row], self._ids[column], self._faults)
        early = self.early > 0
        inspect_observation(self.spec, agent, observation, self._faults, early, self._firsts)
        inspect_mask(self.spec, agent, observation, info, acting, self._faults)

    def _keep_infos(self, row: int, infos: Any) -> None:
        counted = self._infos.keep(row, infos)
        if self.infos:
            counted += self._info_columns.read(row, infos)
        if counted:
            mark_counted(counted)

    def _shaped(self, infos: Any) -> dict[Any, Any]:
        return {
            agent: info[TRAINING_REWARD]
            for agent, info in infos.items()
            if isinstance(info, dict) and TRAINING_REWARD in info and agent in self._columns
        }

    def _pay_all(self, row: int, rewards: Any, shaped: dict[Any, Any]) -> None:
        # An agent that `rewards` leaves out may still have a training reward.
        for array, paid in ((self.rewards, rewards), (self._learned, {**rewards, **shaped})):
            for agent, reward in paid.items():
                try:
                    array[row, self._column(agent)] = reward
                except (ValueError, TypeError):
                    array[row, self._column(agent)] = self._number(self._column(agent), reward)

    def _number(self, column: int, reward: Any) -> float:
        """A reward that is not a plain number, such as an array of one."""
        agent = self.spec.agents[column]
        try:
            array = np.asarray(reward, float)
        except (ValueError, TypeError):
            problem = f"{agent}'s reward is {reward!r:.60}."
        else:
            if array.size == 1:
                return float(array.item())
            problem = f"{agent}'s reward has shape {array.shape}."
        raise Breach("rewards", problem, "Give one number, such as a weighted sum of the parts.")

    def _leave(self, row: int, column: int, terminated: bool, truncated: bool) -> None:
        # An agent that has both flags has no future, and neither has one that just disappears.
        cut_short = truncated and not terminated
        (self.truncated if cut_short else self.terminated)[row, column] = True
        self.alive[row, column] = self.acting[row, column] = False

    def _read_state(self, row: int) -> None:
        state = np.asarray(self.envs[row].state())
        if state.size != self.spec.state_size:
            raise Breach(
                "state",
                f"state() has {state.size} numbers, but it had {self.spec.state_size} at first.",
                "Keep its size when agents come and go, by padding with zeros, "
                "or hide it from critics with EnvPlugin(use_state=False).",
            )
        if not self.done[row] or math.isfinite(state.sum()):
            self._states[row] = state.ravel()
