"""A sound little game, and one fault at a time to put in it."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from marl import EnvPlugin
from marl_plugins.matrix import MatrixGame, MatrixTwin

AGENTS = ("a_0", "a_1")
UNSEEDED = np.random.default_rng(0)


class Dice(ParallelEnv):
    metadata: ClassVar = {"name": "dice"}

    def __init__(self, fault=None, render_mode=None):
        self.fault, self.render_mode = fault, render_mode
        self.possible_agents, self.carried = list(AGENTS), 0
        self.shape = (20, 20, 1) if fault == "undrawn" else (2,)
        seen = spaces.Dict(
            {"observation": spaces.Box(0, 1, self.shape), "action_mask": spaces.MultiBinary(3)}
        )
        self.seen = spaces.Graph(spaces.Discrete(2), None) if fault == "no size" else seen
        self.moves = spaces.Discrete(3)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return spaces.Discrete(3) if self.fault == "new space" else self.moves

    def reset(self, seed=None, options=None):
        self.rng = UNSEEDED if self.fault == "unseeded" else np.random.default_rng(seed)
        self.agents, self.turn = list(AGENTS), 0
        return self.observations(), {agent: {} for agent in AGENTS}

    def observations(self):
        # float64 in a float32 space is no fault.
        values = self.rng.random(self.shape)
        seen = {"observation": values, "action_mask": np.array([1, 0, 1], np.int8)}
        if self.fault == "late mask" and not self.turn:
            del seen["action_mask"]
        if self.turn == 2:
            seen |= {
                "too high": {"observation": values + 1},
                "nan": {"observation": values * np.nan},
                "leftover": {"observation": values / (1 + self.carried)},
                "undrawn": {"observation": values * bool(self.render_mode)},
                "empty mask": {"action_mask": np.zeros(3, np.int8)},
            }.get(self.fault, {})
        return dict.fromkeys(AGENTS, seen)

    def state(self):
        return np.zeros(2)

    def step(self, actions):
        self.turn, self.carried = self.turn + 1, self.carried + 1
        if self.fault == "raises":
            raise KeyError("the dice fell off")
        over = self.turn == 4 and self.fault != "endless"
        self.agents = [] if over else self.agents
        reward = {"infinite reward": np.inf, "unpaid": 0.0}.get(self.fault, 1.0)
        outcome = (dict.fromkeys(AGENTS, value) for value in (reward, over, False, {}))
        return self.observations(), *outcome


class WrongTwin(MatrixTwin):
    """Wrong in the way that its class attribute names."""

    fault = None

    def reset(self, rows):
        super().reset(np.arange(self.size) if self.fault == "resets all" else rows)

    def step(self, actions):
        super().step(actions)
        if self.fault == "rewards":
            self.rewards[:, 1] += 0.001
        if self.fault == "observation":
            self.observations[1][:] = self.observations[0]
        if self.fault == "terminated":
            self.truncated[:], self.terminated[:] = self.terminated, False
        if self.fault == "mask":
            self.legal[0][:, 0] = False

    def state(self):
        return self._played[:, None].astype(np.float32) + (self.fault == "state")

    def metrics(self, rows):
        return {} if self.fault == "metric" else {"rounds": self._played[rows]}


class CountedGame(MatrixGame):
    def state(self):
        return np.array([self._played])


twinned = EnvPlugin(make=CountedGame, twin=WrongTwin, metrics=lambda env: {"rounds": env.rounds})
