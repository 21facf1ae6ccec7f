"""The batched twin of JaxMARL's first Overcooked: its rules as compiled loops over the copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from marl import BatchedEnv, GameSpec

# The planes of an observation. A cook's own place and heading come before the other's.
PLACE, HEADING = 0, 2
IN_POT, IN_SOUP, TIMER, URGENT = 16, 18, 20, 25
# What is on a cell or in a hand has the number of the plane that shows it. The floor has none.
NOTHING, POT, COUNTER, ONIONS, PLATES, HATCH, SOUP, PLATE, ONION = 0, 10, 11, 12, 14, 15, 21, 22, 23
FIXTURES = {
    "wall_idx": COUNTER,
    "goal_idx": HATCH,
    "onion_pile_idx": ONIONS,
    "plate_pile_idx": PLATES,
    "pot_idx": POT,
}
# A pot's number falls by one with each onion, and once it is full, with each step.
EMPTY, FULL, READY = 23, 20, 0
# A cook is these three numbers. The actions before STAY are the headings.
CELL, FACING, HAND = range(3)
STAY, INTERACT = 4, 5
URGENT_STEPS = 40
DELIVERY = 20
# The package's shaped rewards.
FOR_ONION, FOR_PLATE, FOR_SOUP = 3, 3, 5


class KitchenTwin(BatchedEnv):
    """The twin of one of the package's envs, whose layout has walls all round."""

    def __init__(self, spec: GameSpec, size: int, rng: np.random.Generator, env: Any) -> None:
        super().__init__(spec, size, rng)
        self._random_reset, self._max_steps = env.random_reset, env.max_steps
        self._starts = np.asarray(env.layout["agent_idx"])
        self._layout = np.zeros(env.height * env.width, np.int64)
        for key, thing in FIXTURES.items():
            self._layout[np.asarray(env.layout[key])] = thing
        # From a cell to the next: north, south, east and west.
        self._strides = np.array([-env.width, env.width, 1, -1])
        self._cooks = np.zeros((size, 2, 3), np.int64)
        self._things, self._pots = np.zeros((2, size, len(self._layout)), np.int64)
        self._steps = np.zeros(size, np.int64)
        seen = np.stack(self.observations)
        self.observations, self._seen = list(seen), seen.reshape(2, size, len(self._layout), -1)
        self.training_rewards, self._shaped = np.zeros((2, size, 2))
        self._shaping, self._all = 0.0, np.arange(size)

    def set_shaping(self, weight: float) -> None:
        """Learn from the package's shaped rewards too, at this weight."""
        self._shaping = weight

    def reset(self, rows: np.ndarray) -> None:
        rng, pair = self.rng, (len(rows), 2)
        self._things[rows], self._pots[rows], self._steps[rows] = self._layout, EMPTY, 0
        self._cooks[rows, :, CELL], self._cooks[rows, :, HAND] = self._starts, NOTHING
        self._cooks[rows, :, FACING] = rng.integers(STAY, size=pair)
        if self._random_reset:
            floor = np.tile(np.flatnonzero(self._layout == NOTHING), (len(rows), 1))
            self._cooks[rows, :, CELL] = rng.permuted(floor, axis=1)[:, :2]
            self._cooks[rows, :, HAND] = rng.choice([NOTHING, ONION, PLATE, SOUP], pair)
            self._pots[rows] = rng.integers(EMPTY + 1, size=(len(rows), len(self._layout)))
        self.alive[rows] = self.acting[rows] = True
        self.done[rows] = False
        self._show(rows)

    def imitate(self, row: int, env: Any) -> None:
        seen = env.observations[0][row].reshape(len(self._layout), -1)
        for who in range(2):
            cell = seen[:, PLACE + who].argmax()
            facing = seen[cell, HEADING + STAY * who :][:STAY].argmax()
            hand = sum(thing * seen[cell, thing] for thing in (ONION, PLATE, SOUP))
            self._cooks[row, who] = cell, facing, hand
        self._pots[row] = np.where(seen[:, IN_SOUP], seen[:, TIMER], EMPTY - seen[:, IN_POT])
        self._show(np.array([row]))

    def step(self, actions: Sequence[np.ndarray]) -> None:
        state = self._cooks, self._things, self._pots
        _step(np.stack(actions, axis=1), *state, self._strides, self.rewards, self._shaped)
        self.training_rewards[:] = self.rewards + self._shaping * self._shaped
        self._steps += 1
        self.done[:] = self._steps >= self._max_steps
        self.truncated[:] = self.done[:, None]
        self.alive[:] = self.acting[:] = ~self.truncated
        self._show(self._all)

    def _show(self, rows: np.ndarray) -> None:
        urgent = self._max_steps - self._steps < URGENT_STEPS
        _observe(rows, self._cooks, self._things, self._pots, urgent, self._seen)


@njit(cache=True)
def _step(
    actions: np.ndarray,
    all_cooks: np.ndarray,
    all_things: np.ndarray,
    all_pots: np.ndarray,
    strides: np.ndarray,
    rewards: np.ndarray,
    shaped: np.ndarray,
) -> None:
    """The first cook acts on the kitchen before the second. Two who would meet or pass stay."""
    targets = np.zeros(2, np.int64)
    for copy in range(len(actions)):
        cooks, things, pots, served = all_cooks[copy], all_things[copy], all_pots[copy], 0
        for who in range(2):
            action, cell = actions[copy, who], cooks[who, CELL]
            if 0 <= action < STAY:
                cooks[who, FACING] = action
            ahead = cell + strides[cooks[who, FACING]]
            targets[who] = ahead if 0 <= action < STAY and things[ahead] == NOTHING else cell
            shaped[copy, who] = 0
            if action == INTERACT:
                served += things[ahead] == HATCH and cooks[who, HAND] == SOUP
                shaped[copy, who] = _interact(cooks, who, things, pots, ahead)
        passing = targets[0] == cooks[1, CELL] and targets[1] == cooks[0, CELL]
        if targets[0] != targets[1] and not passing:
            cooks[0, CELL], cooks[1, CELL] = targets[0], targets[1]
        for cell in range(len(things)):
            if things[cell] == POT and READY < pots[cell] <= FULL:
                pots[cell] -= 1
        rewards[copy, 0] = rewards[copy, 1] = DELIVERY * served


@njit(cache=True)
def _interact(cooks: np.ndarray, who: int, things: np.ndarray, pots: np.ndarray, cell: int) -> int:
    """Gives the shaped reward."""
    thing, hand, reward = things[cell], cooks[who, HAND], 0
    if thing == POT and hand == ONION and pots[cell] > FULL:
        pots[cell], hand, reward = pots[cell] - 1, NOTHING, FOR_ONION
    elif thing == POT and hand == PLATE and pots[cell] == READY:
        pots[cell], hand, reward = EMPTY, SOUP, FOR_SOUP
    elif thing == HATCH and hand == SOUP:
        hand = NOTHING
    elif thing == COUNTER and hand != NOTHING:
        things[cell], hand = hand, NOTHING
    elif hand == NOTHING and thing in (ONION, PLATE, SOUP):
        things[cell], hand = COUNTER, thing
    elif hand == NOTHING and thing == ONIONS:
        hand = ONION
    elif hand == NOTHING and thing == PLATES:
        # It pays only if a pot in use lacks a plate, and none is lying about.
        lacking, lying = -int(cooks[1 - who, HAND] == PLATE), False
        for other in range(len(things)):
            lacking += things[other] == POT and pots[other] != EMPTY
            lying |= things[other] == PLATE
        hand, reward = PLATE, FOR_PLATE if lacking > 0 and not lying else 0
    cooks[who, HAND] = hand
    return reward


@njit(cache=True)
def _observe(
    rows: np.ndarray,
    cooks: np.ndarray,
    things: np.ndarray,
    pots: np.ndarray,
    urgent: np.ndarray,
    seen: np.ndarray,
) -> None:
    for copy in rows:
        for who in range(2):
            out = seen[who, copy]
            out.fill(0)
            for cell in range(len(out)):
                thing, pot = things[copy, cell], pots[copy, cell]
                out[cell, thing], out[cell, URGENT] = thing != NOTHING, urgent[copy]
                if thing == POT and pot >= FULL:
                    out[cell, IN_POT] = EMPTY - pot
                elif thing == POT:
                    out[cell, IN_SOUP], out[cell, TIMER] = EMPTY - FULL, pot
                    out[cell, SOUP] = pot == READY
                elif thing == SOUP:
                    out[cell, IN_SOUP] = EMPTY - FULL
            for place in range(2):
                cook = cooks[copy, who ^ place]
                cell, hand = cook[CELL], cook[HAND]
                out[cell, PLACE + place] = out[cell, HEADING + STAY * place + cook[FACING]] = 1
                if hand != NOTHING:
                    out[cell, hand], out[cell, IN_SOUP] = 1, (EMPTY - FULL) * (hand == SOUP)
