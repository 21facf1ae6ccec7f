"""Tiny games for looking inside a policy, and for its replay."""

import os
from itertools import count

import numpy as np
from gymnasium import spaces
from tiny_games import Masked, Simultaneous, Turns, alike

from marl import EnvPlugin

HOSTILE = "</script><img src=x onerror=document.title='hacked'>"


class Parade(Simultaneous):
    """Every episode is the same, whatever is played: a_1 joins after step 1, a_2 leaves after step
    2, and each agent in play is paid 1 plus its number. One action in three is illegal."""

    length = 5

    def __init__(self, agents=3, has_state=True):
        names = [f"a_{index}" for index in range(agents)]
        super().__init__(*alike(names, spaces.Box(-9, 9, (2,)), spaces.Discrete(3)))
        if has_state:
            self.state = lambda: np.cos(np.arange(agents) + self.time, dtype=np.float32)

    def begin(self):
        self.agents.remove("a_1")

    def see(self, agent):
        return np.sin([self.time, int(agent[-1]) + 2 * self.time], dtype=np.float32)

    def info(self, agent):
        return {"action_mask": (np.arange(3) != self.time % 3).astype(np.int8)}

    def play(self, actions):
        gone = actions if self.time == 4 else ["a_2"] * (self.time == 2)
        return {agent: 1.0 + int(agent[-1]) for agent in actions}, gone

    def step(self, actions):
        results = super().step(actions)
        if self.time == 2:
            self.agents.append("a_1")
            first = self.see("a_1"), 0.0, False, False, self.info("a_1")
            for result, value in zip(results, first, strict=True):
                result["a_1"] = value
        return results


class ParadeInTurns(Turns):
    """p_0, p_1, p_1, p_0, p_1 move, whatever is played. Step t pays p_0 t, and p_1 -1."""

    def see(self, agent):
        return self.time

    def play(self, agent, action):
        self.rewards.update(p_0=self.time, p_1=-1)
        return ("p_1", "p_1", "p_0", "p_1", None)[self.time]


class Pennies(Masked):
    """Action n pays n thousandths."""

    def __init__(self):
        super().__init__("info")

    def play(self, actions):
        return {"a_0": actions["a_0"] / 1000}, self.agents


class Fortune(Simultaneous):
    """Its one step pays 50,000, whatever is played."""

    def __init__(self):
        super().__init__(*alike(["a_0"], spaces.Discrete(1), spaces.Discrete(2)))

    def see(self, agent):
        return 0

    def play(self, actions):
        return {"a_0": 50_000.0}, self.agents


class Gallery(Simultaneous):
    """Its names are markup. It pays the first agent its luck in each of 70 steps, and the second
    minus that. The picture's brightness is the step, and one pixel of the screen is lit."""

    length = 70

    def __init__(self, render_mode=None, noisy=False, seeded=True):
        parts = {HOSTILE: spaces.Discrete(99, start=1), "screen": spaces.Box(0, 9, (3, 4, 2))}
        super().__init__(*alike([HOSTILE, "rival"], spaces.Dict(parts), spaces.Discrete(3)))
        self.noisy, self.seeded = noisy, seeded

    def begin(self):
        self.luck = self.rng.random() if self.seeded else int.from_bytes(os.urandom(4)) / 2**32

    def see(self, agent):
        screen = np.zeros((3, 4, 2), np.float32)
        screen[1, self.time % 4, 1] = 9
        return {HOSTILE: self.time + 1, "screen": screen}

    def info(self, agent):
        return {"action_mask": np.array([1, 1, 0], np.int8)}

    def play(self, actions):
        return {HOSTILE: self.luck, "rival": -self.luck}, []

    def render(self):
        if self.noisy:
            return np.random.default_rng(self.time).integers(256, size=(40, 40, 3), dtype=np.uint8)
        return np.full((30, 40, 3), self.time, np.uint8)


gallery = EnvPlugin(make=Gallery, action_names=lambda **_: ["left", HOSTILE, "up"], seeded=True)


class Diary(Simultaneous):
    """Its n-th episode pays 7 less the distance of n from 11."""

    def __init__(self):
        super().__init__(*alike(["a_0"], spaces.Discrete(1), spaces.Discrete(2)))
        self.days = count()

    def begin(self):
        self.day = next(self.days)

    def see(self, agent):
        return 0

    def play(self, actions):
        return {"a_0": 7.0 - abs(self.day - 11)}, self.agents
