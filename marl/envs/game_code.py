"""The fence around a game's own code."""

import copy
import random
import sys
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marl.envs.batched import NoTwin
from marl.errors import GameError, UserError

# Swapping the global generators is slow. So all are swapped only in the first calls and in a sample
# of later ones, and otherwise only those that the game has been seen to draw from.
THOROUGH_CALLS = 12
THOROUGH_EVERY = 257
# For each game, the generators that it has been seen to draw from in this process.
_USED: dict[str, set[str]] = {}


class GameCode:
    """A reusable context in which a game's code runs.

    It has seeded states of its own for the global random generators, so one seed gives one run and
    the caller's draws are left alone. An exception or an exit becomes a `GameError` that holds the
    traceback.
    """

    def __init__(self, name: str, seed: int = 0) -> None:
        self._name, self._calls = name, 0
        self._generators, self._used = _generators(), _USED.setdefault(name, set())
        self._callers: dict[str, Any] = {}
        self._positions: dict[str, Any] = {}
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._seed = seed
        self._states: dict[str, Any] = {}

    def __deepcopy__(self, memo: object) -> "GameCode":
        # Search copies a batch for every move that it tries, and a new fence starts out slow.
        return self

    def __enter__(self) -> None:
        self._calls += 1
        thorough = self._calls <= THOROUGH_CALLS or not self._calls % THOROUGH_EVERY
        for name in self._generators if thorough else self._used & self._generators.keys():
            generator = self._generators[name]
            self._callers[name] = generator.get()
            if name in self._states:
                generator.set(self._states[name])
            else:
                generator.seed(self._seed)
            if name not in self._used:
                self._positions[name] = generator.position()

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        while self._callers:
            name, callers = self._callers.popitem()
            generator = self._generators[name]
            if name in self._used or generator.position() != self._positions[name]:
                self._used.add(name)
                self._states[name] = generator.get()
            generator.set(callers)
        if isinstance(error, UserError | GameError | NoTwin):
            return
        if isinstance(error, Exception | SystemExit):
            exited = isinstance(error, SystemExit) and f"called sys.exit({error.code!r})"
            text = "".join(traceback.format_exception(error))
            raise GameError(
                f"{text}The env {self._name} {exited or 'raised this error'}."
            ) from None


def seed_from(rng: np.random.Generator) -> int:
    """A seed for the global generators, which leaves `rng` as it is."""
    return 2**31 + int(copy.deepcopy(rng).integers(2**31))


class _Generator(NamedTuple):
    """How to handle one global generator. `position` gives something that every draw changes."""

    get: Callable[[], Any]
    set: Callable[[Any], Any]
    seed: Callable[[int], Any]
    position: Callable[[], Any]


def _generators() -> dict[str, _Generator]:
    # NumPy's state is slow to copy, so the whole bit generator is swapped.
    own = np.random.MT19937(0)
    legacy: Any = np.random

    def seed_numpy(seed: int) -> None:
        legacy.set_bit_generator(own)
        np.random.seed(seed)

    def numpy_position() -> tuple[int, int]:
        state = own.state["state"]
        return state["pos"], int(state["key"][1])

    swap = legacy.get_bit_generator, legacy.set_bit_generator
    found = {
        "random": _Generator(random.getstate, random.setstate, random.seed, random.getstate),
        "numpy": _Generator(*swap, seed_numpy, numpy_position),
    }
    # A game that uses torch has imported it.
    if (torch := sys.modules.get("torch")) is not None:
        default = torch.default_generator
        found["torch"] = _Generator(
            default.get_state,
            default.set_state,
            default.manual_seed,
            lambda: default.get_state().numpy().tobytes(),
        )
    return found
