"""Any JaxMARL env as a batch: one compiled, vectorised call for each step."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from marl import BatchedEnv, GameSpec
from marl_plugins.jaxmarl.families import Family

# Each new size takes seconds to compile. So starts are always drawn this many at a time, and
# smaller batches than the narrowest are padded to it.
STARTS = 128
NARROWEST = 32


class JaxBatch(BatchedEnv):
    """Copies are stepped by `step_env`, since the package's `step` hides the last observation.

    Every agent stays until the episode ends, as a fallen unit still shares its team's reward.
    Starts are drawn ahead, and handed out as copies need them.
    """

    def __init__(self, size: int, rng: np.random.Generator, family: Family) -> None:
        self._family, self._program = family, _program(family)
        super().__init__(self._program.spec, size, rng)
        self.training_rewards, self.render_fps = np.zeros_like(self.rewards), family.render_fps
        # The leaves of the package's state. They live here, where a row is cheap to replace.
        self._leaves = [np.zeros((size, *leaf.shape), leaf.dtype) for leaf in self._program.leaves]
        self._state = np.zeros((size, self.spec.state_size), np.float32)
        self._metrics: dict[str, np.ndarray] = {}
        self._starts: list[np.ndarray] = []
        self._dealer: np.random.Generator | None = None
        self._dealt = 0
        self._shaping = 0.0

    def set_shaping(self, weight: float) -> None:
        """Learn from the package's shaped rewards too, at this weight. Overcooked has them."""
        self._shaping = weight

    def reset(self, rows: np.ndarray) -> None:
        for first in range(0, len(rows), STARTS):
            self._deal(rows[first : first + STARTS])
        self.alive[rows] = self.acting[rows] = True
        self.done[rows] = False

    def step(self, actions: Sequence[np.ndarray]) -> None:
        given = self._keys(self.size), self._leaves, list(actions)
        if self.size < NARROWEST:
            given = jax.tree.map(lambda x: np.resize(x, (NARROWEST, *x.shape[1:])), given)
        stepped = self._program.step(*given)
        following, outcome = jax.tree.map(lambda x: np.asarray(x)[: self.size], stepped)
        for kept, fresh in zip(self._kept(), following, strict=True):
            kept[:] = fresh
        rewards, shaping, done, timed_out, self._metrics = outcome
        self.rewards[:], self.done[:] = rewards, done
        self.training_rewards[:] = rewards + self._shaping * shaping
        self.terminated[:] = (done & ~timed_out)[:, None]
        self.truncated[:] = (done & timed_out)[:, None]
        self.alive[:] = self.acting[:] = ~done[:, None]

    def state(self) -> np.ndarray:
        return self._state

    def metrics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values[rows].astype(float) for name, values in self._metrics.items()}

    def render(self, row: int) -> np.ndarray:
        return self._family.draw(jax.tree.map(lambda leaf: leaf[row], self.states()))

    def states(self) -> Any:
        """The package's state, with a row for each copy."""
        return self._program.structure.unflatten(self._leaves)

    def _kept(self) -> list[np.ndarray]:
        return [*self._leaves, *self.observations, *self.legal, self._state]

    def _deal(self, rows: np.ndarray) -> None:
        # A new generator must decide the next games, so the old one's starts are dropped.
        if self.rng is not self._dealer or self._dealt + len(rows) > STARTS:
            self._starts = [np.asarray(part) for part in self._program.reset(self._keys(STARTS))]
            self._dealer, self._dealt = self.rng, 0
        for kept, fresh in zip(self._kept(), self._starts, strict=True):
            kept[rows] = fresh[self._dealt : self._dealt + len(rows)]
        self._dealt += len(rows)

    def _keys(self, count: int) -> np.ndarray:
        return self.rng.integers(2**32, size=(count, 2), dtype=np.uint32)


class Program:
    """A task's spec, and its reset and step as functions that compile at their first call.

    Both return the state's leaves, each agent's observation, each one's mask and the global state.
    """

    def __init__(self, family: Family) -> None:
        self._family, env = family, family.env
        seen, state = jax.eval_shape(env.reset, jnp.zeros(2, jnp.uint32))
        self.leaves, self.structure = jax.tree.flatten(state)
        views, masks, world = jax.eval_shape(family.view, seen, state)
        names = [family.name_of(agent) for agent in family.agents]
        self.spec = GameSpec.of(
            observation_spaces={
                name: spaces.Box(-np.inf, np.inf, view.shape, np.float32)
                for name, view in zip(names, views, strict=True)
            },
            action_spaces={
                name: _action_space(env.action_space(agent))
                for name, agent in zip(names, family.agents, strict=True)
            },
            teams=family.teams(names),
            masked=masks is not None,
            state_size=world.size,
        )
        self.reset = jax.jit(jax.vmap(self._reset))
        self.step = jax.jit(jax.vmap(self._step))

    def _reset(self, key: jax.Array) -> list[jax.Array]:
        return self._arrays(*self._family.env.reset(key))

    def _step(self, key: jax.Array, leaves: list[Any], actions: list[Any]) -> tuple[Any, Any]:
        family, before = self._family, self.structure.unflatten(leaves)
        seen, state, rewards, dones, info = family.step(key, before, actions)
        shaped = info.get("shaped_reward", dict.fromkeys(family.agents, 0.0))
        by_agent = partial(_by_agent, family.agents)
        done, timed_out = (
            jnp.asarray(flag, bool).reshape(())
            for flag in (dones["__all__"], family.timed_out(state))
        )
        outcome = by_agent(rewards), by_agent(shaped), done, timed_out, family.metrics(state)
        return self._arrays(seen, state), outcome

    def _arrays(self, seen: Any, state: Any) -> list[jax.Array]:
        views, masks, world = self._family.view(seen, state)
        if masks is None:
            masks = [jnp.ones(sum(c.choices), bool) for c in self.spec.action_codecs.values()]
        shapes = [leaf.shape for leaf in self.leaves]
        leaves = map(jnp.reshape, map(jnp.asarray, jax.tree.leaves(state)), shapes)
        return [*leaves, *views, *masks, world]


# A process compiles each task once for each size of batch, however many batches it makes.
_program = cache(Program)


def _by_agent(agents: Sequence[Any], values: Any) -> jax.Array:
    return jnp.stack([jnp.asarray(values[agent], jnp.float32).reshape(()) for agent in agents])


def _action_space(space: Any) -> spaces.Space[Any]:
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    low, high = (np.broadcast_to(np.float32(end), space.shape) for end in (space.low, space.high))
    return spaces.Box(low, high)
