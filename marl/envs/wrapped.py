"""Batches that stand in front of another, to change its endings or to guard a user's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Breach, Faults
from marl.envs.game_code import GameCode, seed_from
from marl.envs.inspection import inspect_bounds, inspect_rounding

FLAGS = ("acting", "alive", "terminated", "truncated", "done")
ARRAYS = ("observations", "legal", "rewards", *FLAGS, "training_rewards", "infos")
# The first calls are all inspected, and later ones are sampled.
EARLY_CALLS = 50
INSPECT_EVERY = 211
# A game may give float32 where its space says float64.
WIDENED = (np.float32, np.float64)


class WrappedBatch(BatchedEnv):
    """A batch that shows the arrays of `inner`, and passes every call on to it."""

    def __init__(self, inner: BatchedEnv) -> None:
        self.inner, self.spec, self.size, self.rng = inner, inner.spec, inner.size, inner.rng
        self.render_fps = inner.render_fps
        self._show_arrays()

    def reset(self, rows: np.ndarray) -> None:
        self._forward("reset", rows)
        self._show_arrays()

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self._forward("step", actions)
        self._show_arrays()

    def state(self) -> np.ndarray:
        return self._forward("state")

    def metrics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return self._forward("metrics", rows)

    def render(self, row: int) -> np.ndarray | None:
        return self._forward("render", row)

    def teacher_observations(self, agent: str, rows: np.ndarray) -> np.ndarray:
        return self._forward("teacher_observations", agent, rows)

    def call(self, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        return self._forward("call", method, *args, **kwargs)

    def close(self) -> None:
        self._forward("close")

    def _forward(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        self.inner.rng = self.rng
        return getattr(self.inner, name)(*args, **kwargs)

    def _show_arrays(self) -> None:
        # A game may assign new arrays, in place of writing into the old ones.
        for name in ARRAYS:
            setattr(self, name, getattr(self.inner, name))


class EndAtTimeLimit(WrappedBatch):
    """A batch in which every truncation is a termination, so that nothing is valued after it."""

    def _show_arrays(self) -> None:
        super()._show_arrays()
        self.terminated = self.inner.terminated | self.inner.truncated
        self.truncated = np.zeros_like(self.terminated)


class FencedBatch(WrappedBatch):
    """A batch whose every call is run as game code."""

    def __init__(self, inner: BatchedEnv) -> None:
        super().__init__(inner)
        self._code = GameCode(inner.spec.name)

    def reset(self, rows: np.ndarray) -> None:
        if len(rows) == self.size:
            self._code.seed(seed_from(self.rng))
        super().reset(rows)

    def _forward(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        with self._code:
            return super()._forward(name, *args, **kwargs)


class GuardedBatch(FencedBatch):
    """A game that has no reference env, held to the `BatchedEnv` contract.

    Attributes:
        early: How many more calls are all inspected.
    """

    def __init__(self, inner: BatchedEnv, faults: Faults) -> None:
        super().__init__(inner)
        self._faults = faults
        self.early: float = EARLY_CALLS
        self._calls = 0
        self._firsts: dict[str, np.ndarray] = {}

    def reset(self, rows: np.ndarray) -> None:
        super().reset(rows)
        if self._is_inspected():
            self._inspect_arrays()
            if self.done[rows].any() or not self.acting[rows].any(axis=1).all():
                problem = "After reset(rows), a copy is still done, or has nobody acting."
                raise Breach("interface", problem, "Set done, acting and alive for those rows.")

    def step(self, actions: Sequence[np.ndarray]) -> None:
        if not self._is_inspected():
            return super().step(actions)
        playing, was_alive = ~self.done, self.alive.copy()
        super().step(actions)
        self._inspect_arrays()
        flagged, staying = self.terminated | self.truncated, self.alive & ~self.done[:, None]
        if (was_alive & (flagged == staying))[playing].any():
            raise Breach(
                "interface",
                "After step(), terminated and truncated do not say who has just left.",
                "Set one of them for an agent in the step in which it leaves or its copy is done, "
                "and clear both otherwise. Keep alive, acting and done in step with them.",
            )

    def state(self) -> np.ndarray:
        state = np.asarray(super().state())
        _require_shape("state()", state, (self.size, self.spec.state_size))
        if self.early > 0:
            inspect_rounding(state, "state()", self._faults, self._firsts)
        return np.asarray(state, self.spec.state_dtype)

    def _is_inspected(self) -> bool:
        self._calls, self.early = self._calls + 1, self.early - 1
        return self.early > 0 or not self._calls % INSPECT_EVERY

    def _inspect_arrays(self) -> None:
        spec, size = self.spec, self.size
        for name in ("rewards", "training_rewards", *FLAGS):
            shape = (size,) if name == "done" else (size, len(spec.agents))
            _require_shape(name, getattr(self, name), shape, bool if name in FLAGS else None)
        for column, agent in enumerate(spec.agents):
            codec, seen = spec.observation_codecs[agent], self.observations[column]
            options = sum(spec.action_codecs[agent].choices)
            _require_shape(f"observations[{column}]", seen, (size, *codec.shape), codec.dtype)
            _require_shape(f"legal[{column}]", self.legal[column], (size, options), bool)
            rows = np.flatnonzero(self.acting[:, column] & ~self.done)
            space = codec.space
            if len(rows) and isinstance(space, spaces.Box) and space.shape == codec.shape:
                name = f"{agent}'s observation"
                inspect_bounds(space, seen[rows[0]], name, self._faults, self.early > 0)


def _require_shape(name: str, array: Any, shape: tuple[int, ...], dtype: Any = None) -> None:
    if not isinstance(array, np.ndarray):
        problem = f"The BatchedEnv's {name} is a {type(array).__name__}, and not a NumPy array."
    elif array.shape != shape:
        problem = f"The BatchedEnv's {name} has shape {array.shape}, and not {shape}."
    elif dtype is not None and array.dtype != dtype and (array.dtype, dtype) != WIDENED:
        problem = f"The BatchedEnv's {name} has dtype {array.dtype}, and not {np.dtype(dtype)}."
    else:
        return
    raise Breach("interface", problem, "Write into the arrays that it has: self.rewards[:] = ...")
