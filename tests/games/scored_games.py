"""Tiny games whose scores and metrics are known without playing them."""

import numpy as np
from games import generated_games
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

from marl import EnvPlugin


class Steps(ParallelEnv):
    """Two agents play `steps` steps, in which each is paid its own action."""

    metadata = {"name": "steps", "render_modes": []}  # noqa: RUF012
    render_mode = None
    possible_agents = ("a_0", "b_0")

    def __init__(self, steps=3):
        self.steps, self.possible_agents = steps, list(self.possible_agents)

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,), np.float32)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def begin(self, seed):
        self.rng = np.random.default_rng(seed)

    def pay(self, agent, actions):
        return float(actions[agent])

    def info(self, agent):
        return {}

    def leaves(self, agent):
        return self.time == self.steps

    def reset(self, seed=None, options=None):
        self.begin(seed)
        self.time, self.agents = 0, list(self.possible_agents)
        return self._each(lambda a: self.rng.random(1, np.float32)), self._each(lambda a: {})

    def step(self, actions):
        self.time += 1
        seen = self._each(lambda a: np.float32([self.time % 2]))
        paid, ends = self._each(lambda a: self.pay(a, actions)), self._each(self.leaves)
        result = seen, paid, ends, self._each(lambda a: False), self._each(self.info)
        self.agents = [agent for agent in self.agents if not ends[agent]]
        return result

    def _each(self, value):
        return {agent: value(agent) for agent in self.agents}


class Seasons(Steps):
    """It walks through 40 recorded days, of which the last 10 pay. `by` says how it moves on."""

    def __init__(self, by="reset"):
        super().__init__()
        self.by, self.day = by, 0 if by == "ending" else -1
        if by == "generator":
            self.days = (day for day in range(10**6))

    def begin(self, seed):
        super().begin(seed)
        if self.by != "ending":
            self.day = next(self.days) if self.by == "generator" else self.day + 1

    def pay(self, agent, actions):
        return float(self.day % 40 >= 30)

    def step(self, actions):
        result = super().step(actions)
        self.day += self.by == "ending" and not self.agents
        return result


class SeededWhenBuilt(Steps):
    """It ignores the seed of a reset, and is paid by luck."""

    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(7)

    def begin(self, seed):
        pass

    def pay(self, agent, actions):
        return self.rng.random()


class Errands(Steps):
    """a_0 leaves after two of five steps. One episode in four is lucky, and only those say so."""

    def __init__(self, steps=5, leaver=True):
        super().__init__(steps)
        self.leaver = leaver

    def begin(self, seed):
        super().begin(seed)
        self.lucky = bool(self.rng.random() < 0.25)

    def pay(self, agent, actions):
        return float(self.lucky and self.time == 1)

    def leaves(self, agent):
        return super().leaves(agent) or (self.leaver and agent == "a_0" and self.time == 2)

    def info(self, agent):
        rare = {"lucky": True, "prize": 7, "fine": 2.0} if self.lucky and self.time == 1 else {}
        return {"done": self.time, "cost": 0.5, "nested": {"toll": 1}} | rare


def errands_in_turns():
    """Each info stands through the other agent's turn."""
    return parallel_to_aec(Errands(leaver=False))


class Race(Steps):
    """a_0 trails until it wins in the last step."""

    def pay(self, agent, actions):
        return (3.0 if self.time == self.steps else -1.0) * (1 if agent == "a_0" else -1)


race = EnvPlugin(make=Race, has_winner=True)


class Tenths(Steps):
    """Both are paid 0.1, 0.2 and 0.3, in opposite orders."""

    def pay(self, agent, actions):
        return (self.time if agent == "a_0" else 4 - self.time) / 10


tenths = EnvPlugin(make=Tenths, has_winner=True)


class Ladder(Steps):
    """An episode in which both always play 1 pays 1 / level, and raises the level for good."""

    level = 1

    def begin(self, seed):
        super().begin(seed)
        self.flawless = True

    def pay(self, agent, actions):
        self.flawless &= all(actions.values())
        if agent != "a_0" or self.time < self.steps or not self.flawless:
            return 0.0
        self.level += 1
        return 1 / (self.level - 1)


class Gift(Steps):
    """Each is paid the other's action, and b_0 one more."""

    def pay(self, agent, actions):
        return float(actions["b_0"] if agent == "a_0" else actions["a_0"] + 1)


capped_gift = EnvPlugin(make=Gift, max_episode_steps=1400)
# Generated games that have a winner.
contest = EnvPlugin(make=generated_games.make, has_winner=True)
contest_of_arrays = EnvPlugin(batched=generated_games.Arrays, has_winner=True)
