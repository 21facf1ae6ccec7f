"""Tiny games, written as arrays, for the examples of docs/methods.md."""

import numpy as np
from gymnasium import spaces

import marl


class Timed(marl.BatchedEnv):
    """Subclasses give `begin` and `play`, and a time limit ends every episode."""

    length = 30

    def __init__(self, size, rng, agents, seen, done):
        spaces_of = dict.fromkeys(agents, seen), dict.fromkeys(agents, done)
        super().__init__(marl.GameSpec.of(*spaces_of, teams={"all": agents}), size, rng)
        self.time = np.zeros(size, int)

    def reset(self, rows):
        self.time[rows], self.done[rows] = 0, False
        self.acting[rows] = self.alive[rows] = True
        self.begin(rows)

    def step(self, actions):
        self.play(np.stack(actions, axis=1))
        self.time += 1
        self.done[:] = self.time >= self.length
        self.truncated[:] = self.done[:, None]
        self.acting[:] = self.alive[:] = ~self.truncated


class Lock(Timed):
    """Ten right digits in a row, of four each, pay 1. A wrong one starts again. The best is 3."""

    code = np.array([2, 0, 3, 1, 1, 3, 0, 2, 3, 0])

    def __init__(self, size, rng):
        super().__init__(size, rng, ["picker"], spaces.Discrete(10), spaces.Discrete(4))
        self.place = np.zeros(size, int)

    def begin(self, rows):
        self.place[rows] = 0
        self.observations[0][:] = np.eye(10)[self.place]

    def play(self, actions):
        reached = (self.place + 1) * (actions[:, 0] == self.code[self.place])
        self.rewards[:, 0], self.place = reached == 10, reached % 10
        self.observations[0][:] = np.eye(10)[self.place]


class Road(Timed):
    """Speeding pays 1. A move later it costs 0.2 if the road was dry, and 1 if it was wet.

    It is wet half the time. At a mean cost of 0.3, the most that a move can earn is about 0.71.
    """

    def __init__(self, size, rng):
        super().__init__(size, rng, ["car_0", "car_1"], spaces.Box(0, 1, (2,)), spaces.Discrete(2))
        self.wet, self.due, self.spent = np.zeros((3, size, 2))

    def begin(self, rows):
        self.due[rows] = self.spent[rows] = 0
        self.show(rows)

    def play(self, actions):
        self.infos["cost"], self.rewards[:] = self.due, actions
        self.spent += self.due
        self.due = actions * (0.2 + 0.8 * self.wet)
        self.show(np.arange(self.size))

    def show(self, rows):
        self.wet[rows] = self.rng.integers(2, size=(len(rows), 2))
        for car, seen in enumerate(self.observations):
            seen[:, 0], seen[:, 1] = self.wet[:, car], self.due[:, car]

    def metrics(self, rows):
        return {"cost": self.spent[rows].mean(1) / self.length}
