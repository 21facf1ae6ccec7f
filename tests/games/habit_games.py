"""One small game, written in the many ways in which people write games.

Each agent sees a lamp from 0 to 2, and earns 1 for pressing its number, for four steps.
"""

import os
import random
import sys
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

import marl

ROUNDS = 4
LAMPS = spaces.Box(0, 1, (3,), np.float32)
BUTTONS = spaces.Discrete(3)
LIT = np.eye(3, dtype=np.float32)


class PlainLamps:
    """With the parallel methods and no base class. Its keyword arguments replace its attributes."""

    metadata: ClassVar = {"name": "lamps", "render_fps": 7}
    possible_agents = ("a_0", "a_1")
    seen, moves, rounds, level = LAMPS, BUTTONS, ROUNDS, 1

    def __init__(self, **changes):
        vars(self).update(changes)
        self.possible_agents = list(self.possible_agents)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.moves

    def set_level(self, level):
        self.level = level
        return level

    @staticmethod
    def draw(env):
        return env.rng.integers(3, size=len(env.possible_agents))

    @staticmethod
    def show(lamp):
        return LIT[lamp]

    @staticmethod
    def press(action):
        return action

    @staticmethod
    def pay(hits):
        return hits

    @staticmethod
    def tell(env, index):
        return {}

    def reset(self, seed=None, options=None):
        self.rng, self.round = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        return self._light()

    def _light(self):
        self.lamps = self.draw(self)
        infos = {agent: self.tell(self, i) for i, agent in enumerate(self.possible_agents)}
        return self._each(map(self.show, self.lamps)), infos

    def _each(self, values):
        return dict(zip(self.possible_agents, values, strict=True))

    def step(self, actions):
        pressed = np.array([self.press(actions[agent]) for agent in self.possible_agents])
        rewards = self._each(self.pay(self.level * (pressed == self.lamps).astype(float)))
        self.round += 1
        observations, infos = self._light()
        over = self.round == self.rounds
        self.agents = [] if over else self.agents
        ends, cuts = (dict.fromkeys(self.possible_agents, flag) for flag in (over, False))
        return observations, rewards, ends, cuts, infos


class Lamps(PlainLamps, ParallelEnv):
    def render(self):
        return np.full((8, 8, 3), self.round, np.uint8)


class LampsInTurns(AECEnv):
    """`books` is how it keeps its rewards. A hit also gives the other agent 10."""

    metadata: ClassVar = {"name": "lamps"}

    def __init__(self, books="right"):
        self.books, self.possible_agents = books, ["a_0", "a_1"]

    def observation_space(self, agent):
        return LAMPS

    def action_space(self, agent):
        return BUTTONS

    def observe(self, agent):
        return LIT[self.lamp]

    def reset(self, seed=None, options=None):
        self.rng, self.moves, self.agent_selection = np.random.default_rng(seed), 0, "a_0"
        self.agents = self.possible_agents if self.books == "aliased" else ["a_0", "a_1"]
        self.rewards, self._cumulative_rewards = ({"a_0": 0, "a_1": 0} for _ in range(2))
        self.terminations, self.truncations = ({"a_0": False, "a_1": False} for _ in range(2))
        self.infos, self.lamp = {"a_0": {}, "a_1": {}}, self.rng.integers(3)

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] and self.books != "no dead step":
            return self._was_dead_step(action)
        other, hit = "a_1" if mover == "a_0" else "a_0", float(action == self.lamp)
        if self.books != "last() never restarts":
            self._cumulative_rewards[mover] = 0
        if self.books == "stay set":
            self.rewards[mover] = hit
        elif self.books == "running totals":
            self.rewards[mover] += hit
        elif self.books == "only in last()":
            self._cumulative_rewards[mover] += hit
        else:
            self.rewards = {mover: hit, other: 10 * hit}
        if self.books != "never accumulated":
            self._accumulate_rewards()
        if self.books == "shaped":
            self.infos[mover]["training_reward"] = 100 * hit
        self.moves, self.agent_selection, self.lamp = self.moves + 1, other, self.rng.integers(3)
        if self.moves == 2 * ROUNDS:
            self.terminations = dict.fromkeys(self.agents, True)
            self._cumulative_rewards[other] += 5 * (self.books == "bonus only in last()")


class Leaving(Lamps):
    """a_0 leaves after the first round."""

    def step(self, actions):
        observations, rewards, ends, cuts, infos = super().step({"a_0": -1} | actions)
        ends["a_0"], self.agents = True, self.agents[-1:]
        return observations, rewards, ends, cuts, infos


class TupleLamps(gymnasium.Env):
    observation_space, action_space = spaces.Tuple([LAMPS] * 2), spaces.Tuple([BUTTONS] * 2)

    def __init__(self, rounds=ROUNDS, shared=False):
        self.game, self.shared = PlainLamps(rounds=rounds), shared

    def reset(self, *, seed=None, options=None):
        return tuple(self.game.reset(seed)[0].values()), {}

    def step(self, action):
        seen, paid, *_ = self.game.step(dict(zip(self.game.agents, action, strict=True)))
        reward = sum(paid.values()) if self.shared else list(paid.values())
        return tuple(seen.values()), reward, not self.game.agents, False, {"round": self.game.round}


gymnasium.register("TupleLamps-v0", TupleLamps)


def rllib_class():
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    class RLlibLamps(MultiAgentEnv):
        """Ends by "__all__" alone. In turns, only the next mover is observed."""

        def __init__(self, config=None):
            super().__init__()
            self.in_turns, self.index = config.get("in_turns"), config.worker_index
            self.agents = self.possible_agents = ["a_0", "a_1"]
            self.observation_space = spaces.Dict(dict.fromkeys(self.agents, LAMPS))
            self.action_space = spaces.Dict(dict.fromkeys(self.agents, BUTTONS))

        def reset(self, *, seed=None, options=None):
            self.rng, self.moves = np.random.default_rng(seed), 0
            return self._light(), {}

        def _light(self):
            movers = [self.agents[self.moves % 2]] if self.in_turns else self.agents
            self.lamps = {agent: self.rng.integers(3) for agent in movers}
            return {agent: LIT[lamp] for agent, lamp in self.lamps.items()}

        def step(self, actions):
            assert actions.keys() == self.lamps.keys()
            rewards = {agent: float(actions[agent] == self.lamps[agent]) for agent in actions}
            self.moves += len(actions)
            cuts = {"__all__": self.moves == 2 * ROUNDS}
            return self._light(), rewards, {"__all__": False}, cuts, {}

    return RLlibLamps


class BatchedLamps(marl.BatchedEnv):
    def __init__(self, size, rng, rounds=ROUNDS, fault=None):
        agents = ("a_0", "a_1")
        spec = marl.GameSpec.of(dict.fromkeys(agents, LAMPS), dict.fromkeys(agents, BUTTONS))
        super().__init__(spec, size, rng)
        self.rounds, self.fault, self.round = rounds, fault, np.zeros(size, int)
        self.lamps = np.zeros((size, 2), int)

    def _light(self, rows):
        self.lamps[rows] = self.rng.integers(3, size=(len(rows), 2))
        self.observations = list(LIT[self.lamps.T])

    def reset(self, rows):
        self._light(rows)
        self.round[rows], self.done[rows] = 0, False
        self.acting[rows] = self.alive[rows] = True

    def step(self, actions):
        # A new array, as people write it.
        self.rewards = (np.stack(actions, axis=1) == self.lamps).astype(float)
        if self.fault == "transposed":
            self.rewards = self.rewards[:, 0]
        self._light(np.arange(self.size))
        self.round += 1
        self.done[:] = self.round >= self.rounds
        self.terminated[:] = self.done[:, None] & (self.fault != "no flags")
        self.acting[:] = self.alive[:] = ~self.done[:, None]


class Scaled(BaseParallelWrapper):
    def __init__(self, env, by=2):
        super().__init__(env)
        self.by = by

    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, {agent: self.by * paid for agent, paid in rewards.items()}, *rest


class Shifted(Scaled):
    def step(self, actions):
        observations, rewards, *rest = self.env.step(actions)
        return observations, {agent: self.by + paid for agent, paid in rewards.items()}, *rest


class OnOneSimulator(Lamps):
    """Each copy is only a handle on the class's simulator."""

    simulator, seeded = PlainLamps(), True

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.simulator.reset(seed if self.seeded else None)

    def step(self, actions):
        result = self.simulator.step(actions)
        self.agents = self.simulator.agents
        return result


def draw_globally(source):
    if source == "torch":
        import torch

        return lambda env: torch.randint(3, (2,)).numpy()
    if source == "numpy":
        return lambda env: np.random.randint(3, size=2)
    return lambda env: np.array([random.randrange(3), random.randrange(3)])


def printer(way):
    """Another `tell`, which prints one line in each call."""
    ways = {
        "stdout": lambda: print("tick"),
        "stderr": lambda: print("tick", file=sys.stderr),
        "descriptor 1": lambda: os.write(1, b"tick\n"),
    }

    def tell(env, index):
        ways[way]()
        return {}

    return tell
