"""Tiny games, and checkpoints made without training, for playing, exporting and reporting."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

from marl.checkpoints import writing
from marl.composition import compose
from marl.envs.game import Game
from marl.models.weights import Weights, arrays_of, new_policy
from marl.training.new_run import new_run

VECTOR = spaces.Box(-50, 50, (4,))
BOARD = spaces.Box(0, 1, (4, 4, 2), np.int8)
KINDS = {
    "uneven": [(VECTOR, spaces.Discrete(3, start=5)), (spaces.Discrete(6), spaces.Discrete(5))],
    "masked": [(BOARD, spaces.Discrete(5))] * 2,
    "pictures": [(spaces.Box(0, 255, (24, 24, 2), np.uint8), spaces.MultiDiscrete([2, 3]))] * 2,
    "board": [(BOARD, spaces.Discrete(4))] * 2,
    "throttle": [(VECTOR, spaces.Box(np.float32([-3, 0, -np.inf]), np.float32([1, 2, np.inf])))]
    * 2,
}


class Noise(ParallelEnv):
    """Observations are random, and a reward is the sum of the agent's own action."""

    def __init__(self, kind="masked", steps=8, render_mode=None):
        self.metadata = {"name": "noise", "render_modes": ["rgb_array"]}
        self.possible_agents, self.render_mode = ["bot_0", "bot_1"], render_mode
        self._spaces = dict(zip(self.possible_agents, KINDS[kind], strict=True))
        self._kind, self._steps = kind, steps

    def observation_space(self, agent):
        return self._spaces[agent][0]

    def action_space(self, agent):
        return self._spaces[agent][1]

    def reset(self, seed=None, options=None):
        self.agents, self._left = list(self.possible_agents), self._steps
        self._rng = np.random.default_rng(seed)
        for agent in self.agents:
            self.observation_space(agent).seed(seed)
        return self._seen()

    def step(self, actions):
        self._left -= 1
        observations, infos = self._seen()
        over = dict.fromkeys(self.agents, not self._left)
        rewards = {agent: float(np.sum(actions[agent])) for agent in self.agents}
        self.agents = self.agents if self._left else []
        return observations, rewards, over, dict.fromkeys(over, False), infos

    def render(self):
        return np.full((30, 40, 3), (200, 10 * self._left, 0), np.uint8)

    def _seen(self):
        infos = {agent: {} for agent in self.agents}
        if self._kind == "masked":
            infos = {agent: {"action_mask": self._rng.permutation(5) < 2} for agent in self.agents}
        return {agent: self.observation_space(agent).sample() for agent in self.agents}, infos


def sealed_bids():
    """Turn-based, and the second to move must not learn the first's move."""
    return parallel_to_aec(Noise("board", steps=2))


def save_checkpoint(folder, *words, head=None):
    """A checkpoint whose weights and running statistics are all far from where they start."""
    config = compose([*words, "evaluation.episodes=0"])
    _, contents = new_run(config, Game(config.env))
    rng, policies = np.random.default_rng(config.seed), {}
    for name, weights in contents.policies.items():
        policy_spec = replace(weights.policy_spec, head=head or weights.policy_spec.head)
        arrays = arrays_of(new_policy(policy_spec, config.seed))
        for key, array in arrays.items():
            if key.endswith("variance"):
                array[...] = rng.uniform(4, 400, array.shape)
            else:
                array += rng.normal(0, 5 if key.endswith("mean") else 0.1, array.shape)
        policies[name] = Weights(policy_spec, arrays)
    writing.write(Path(folder), replace(contents, policies=policies), {})
    return folder
