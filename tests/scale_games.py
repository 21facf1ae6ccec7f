"""A game that is learned in a few iterations, and that can say where it runs, or misbehave."""

import os
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

LENGTH = 4
# Overrides for an iteration of a few milliseconds.
SMALL = [
    "algorithm.num_envs=8",
    "algorithm.batch_env_steps=128",
    "algorithm.epochs=2",
    "algorithm.minibatches=2",
    "model=mlp",
    "model.hidden=[8]",
    "evaluation.episodes=4",
    "resources.threads=1",
]
ECHO = ["env.factory=scale_games:Echo", *SMALL]


class Echo(ParallelEnv):
    """Each agent gets 1 for naming the bit that it sees, and `bonus` whatever it does.

    Each process that steps it leaves a file in `trail`, named for its id and holding its node.
    """

    metadata: ClassVar = {"name": "echo"}

    def __init__(self, bonus=0.0, fault=None, trail=None, render_mode=None):
        self.bonus, self.fault, self.trail = bonus, fault, trail and Path(trail)
        self.possible_agents, self.render_mode, self.played = ["a_0", "a_1"], render_mode, False
        self.bits = spaces.Discrete(2)

    def observation_space(self, agent):
        return self.bits

    def action_space(self, agent):
        return self.bits

    def reset(self, seed=None, options=None):
        if seed is not None or not hasattr(self, "rng"):
            self.rng = np.random.default_rng(seed)
        self.agents, self.turn = list(self.possible_agents), 0
        return self.deal(), {agent: {} for agent in self.agents}

    def set_bonus(self, bonus):
        before, self.bonus = self.bonus, bonus
        return before

    def deal(self):
        self.shown = {agent: int(self.rng.integers(2)) for agent in self.possible_agents}
        return dict(self.shown)

    def step(self, actions):
        if self.trail and not self.played:
            (self.trail / str(os.getpid())).write_text(os.environ.get("NODE_NAME", ""))
        self.played = True
        if self.fault == "raise" or (
            self.fault == "raise_in_runner" and "RAY_RAYLET_PID" in os.environ
        ):
            raise ZeroDivisionError("the game broke")
        if self.fault == "slow":
            time.sleep(0.001)
        if self.trail and (self.trail / f"hang-{os.getpid()}").exists():
            time.sleep(3600)
        if self.fault == "crash":
            os._exit(1)
        agents, self.turn = self.agents, self.turn + 1
        rewards = {a: float(actions[a] == self.shown[a]) + self.bonus for a in agents}
        over = self.turn == LENGTH
        self.agents = [] if over else agents
        ends = dict.fromkeys(agents, over), dict.fromkeys(agents, False)
        return self.deal(), rewards, *ends, {agent: {} for agent in agents}
