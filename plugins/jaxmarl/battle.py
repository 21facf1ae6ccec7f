"""The batched twin of SMAX against its scripted enemy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from marl import BatchedEnv, GameSpec
from marl_plugins.jaxmarl import battle_rules as rules
from marl_plugins.jaxmarl.battle_rules import HEADINGS, KIND, STOP, UNIT

# A side starts within this distance of its spot, along each axis.
SCATTER = 2
# The package rounds differently, and crowded units soon magnify that.
ROUNDING = 1e-3


class BattleTwin(BatchedEnv):
    """The twin of one of the package's envs. Units are numbered with the allies first."""

    def __init__(self, spec: GameSpec, size: int, rng: np.random.Generator, env: Any) -> None:
        super().__init__(spec, size, rng)
        self._env, self._allies = env, env.num_allies
        self._field = np.array([env.map_width, env.map_height], np.float32)
        types = np.asarray(env.scenario)
        self._kinds = np.zeros(len(types), KIND)
        self._kinds["type"] = types
        for name, table in rules.TABLES.items():
            self._kinds[name] = np.asarray(getattr(env, f"unit_type_{table}"))[types]
        self._units = np.zeros((size, len(types)), UNIT)
        self._steps, self._all = np.zeros(size, int), np.arange(size)
        self._seen, self._legal = np.stack(self.observations), np.stack(self.legal)
        self.observations, self.legal = list(self._seen), list(self._legal)
        self._state = np.zeros((size, spec.state_size), np.float32)
        self._state[:, -2 * len(types) :] = np.append(np.arange(len(types)) >= self._allies, types)
        self._package: Any = None

    def reset(self, rows: np.ndarray) -> None:
        count = len(self._kinds)
        spots = np.where((np.arange(count) < self._allies)[:, None], (0.25, 0.5), (0.75, 0.5))
        units = np.zeros((len(rows), count), UNIT)
        places = spots * self._field + self.rng.uniform(-SCATTER, SCATTER, (*units.shape, 2))
        units["x"], units["y"] = np.moveaxis(places, -1, 0)
        units["health"], units["victim"] = self._kinds["health"], -1
        rules.spread(units, self._kinds)
        self._units[rows], self._steps[rows] = units, 0
        self.alive[rows] = self.acting[rows] = True
        self.done[rows] = False
        self._begin(rows)

    def imitate(self, row: int, env: Any) -> None:
        """From here on the package's draws are used too, wherever the rules allow them."""
        self._package, units = env, self._units[row]
        units["x"], units["y"] = env.call("states")[0].state.unit_positions[row].T
        self._begin(np.array([row]))

    def step(self, actions: Sequence[np.ndarray]) -> None:
        env, units, allies, tick = self._env, self._units, self._allies, self._env.time_per_step
        theirs = self._package and self._package.call("states")[0].state
        before = units["health"][:, allies:].copy()
        units["action"][:, :allies] = np.stack(actions, axis=1).reshape(self.size, allies)
        units["action"][:, allies:] = self._enemy_actions(theirs)
        world = env.world_steps_per_env_step, tick, self._field, env.walls_cause_death
        fired = rules.fight(units, self._kinds, allies, *world)
        # No weapon is quick enough to fire twice in a step, so its delay can be added afterwards.
        delays = self.rng.uniform(-tick, 2 * tick, fired.shape)
        if theirs:
            delays = (theirs.unit_weapon_cooldowns - units["cooldown"]).clip(-tick, 2 * tick)
            for axis, places in zip("xy", np.moveaxis(theirs.unit_positions, -1, 0), strict=True):
                np.copyto(units[axis], places, where=abs(units[axis] - places) < ROUNDING)
        units["cooldown"] += fired * delays
        harm = (before - units["health"][:, allies:]) / self._kinds["health"][allies:]
        ours, enemies = self._standing(self._all)
        self.rewards[:] = (harm.mean(axis=1) + env.won_battle_bonus * (ours & ~enemies))[:, None]
        late, decided = self._steps >= env.max_steps, ~(ours & enemies)
        self._steps += 1
        self.done[:] = decided | late
        self.terminated[:], self.truncated[:] = decided[:, None], (late & ~decided)[:, None]
        self.alive[:] = self.acting[:] = ~self.done[:, None]
        self._show(self._all)

    def state(self) -> np.ndarray:
        return self._state

    def metrics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        ours, enemies = self._standing(rows)
        return {"win_rate": (ours & ~enemies).astype(float)}

    def _begin(self, rows: np.ndarray) -> None:
        """An enemy that sees nobody heads for the spot opposite its start."""
        for axis, side in zip("xy", self._field, strict=True):
            self._units[f"goal_{axis}"][rows] = side - self._units[axis][rows]
        self._units["action"][rows] = STOP
        self._show(rows)

    def _enemy_actions(self, theirs: Any) -> np.ndarray:
        """One that can shoot nobody steps towards a random one of those whom it sees."""
        votes = rules.aim(self._units, self._kinds, self._allies)
        totals = votes.cumsum(axis=2)
        moves = (self.rng.random(totals[..., -1:].shape) * totals[..., -1:] < totals).argmax(axis=2)
        if theirs:
            made = (theirs.prev_movement_actions[:, self._allies :] @ HEADINGS.T).argmax(axis=2)
            moves = np.where(np.take_along_axis(votes, made[..., None], 2)[..., 0], made, moves)
        victims = self._units["victim"][:, self._allies :]
        return np.where(victims < 0, moves, STOP + self._allies - victims)

    def _standing(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        living = self._units["health"][rows] > 0
        return living[:, : self._allies].any(axis=1), living[:, self._allies :].any(axis=1)

    def _show(self, rows: np.ndarray) -> None:
        given = self._units, self._kinds, self._field, self._env.see_enemy_actions
        rules.observe(rows, *given, self._seen, self._legal, self._state)
