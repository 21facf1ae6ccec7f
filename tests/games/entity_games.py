"""A game whose observation is a list of entities, in each form that a list can take."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

COLOUR, DISTANCE = spaces.Discrete(2), spaces.Box(0, 100, (1,))


class Nearest(ParallelEnv):
    """Each agent is paid 1 for naming the colour of its nearest thing, which stands out.

    `form` is "box" for `count` things, and "masked", "sequence" or "stacked" for 1 to `count`.
    """

    def __init__(self, form="box", count=3, agents=2, name="things"):
        self.form, self.count, self.name = form, count, name
        self.metadata, self.possible_agents = {}, [f"a_{index}" for index in range(agents)]
        seen = {name: spaces.Box(0, 1000, (count, 3)), "noise": spaces.Box(-1, 1, (2,))}
        if form == "masked":
            seen[f"{name}_mask"] = spaces.MultiBinary(count)
        elif form != "box":
            thing = spaces.Dict(colour=COLOUR, distance=DISTANCE)
            seen[name] = spaces.Sequence(thing, stack=form == "stacked")
        self.seen = spaces.Dict(seen)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return COLOUR

    def reset(self, seed=None, options=None):
        self.rng, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        self.answers = {}
        return {agent: self.deal(agent) for agent in self.agents}, {a: {} for a in self.agents}

    def step(self, actions):
        rewards = {agent: float(actions[agent] == self.answers[agent]) for agent in self.agents}
        ended, self.agents = dict.fromkeys(self.agents, True), []
        seen = {agent: self.deal(agent) for agent in ended}
        return seen, rewards, ended, dict.fromkeys(ended, False), {agent: {} for agent in ended}

    def deal(self, agent):
        rng = self.rng
        count = self.count if self.form == "box" else rng.integers(1, self.count + 1)
        colours, distances = rng.integers(2, size=count), rng.uniform(60, 100, (count, 1))
        distances[nearest := rng.integers(count)] -= 60
        self.answers[agent], distances = colours[nearest], distances.astype(np.float32)
        seen = {"noise": rng.uniform(-1, 1, 2).astype(np.float32)}
        if self.form == "stacked":
            return seen | {self.name: {"colour": colours, "distance": distances}}
        if self.form == "sequence":
            pairs = zip(colours, distances, strict=True)
            return seen | {self.name: tuple({"colour": c, "distance": d} for c, d in pairs)}
        # The rows that are not there hold nonsense.
        rows, places = rng.uniform(500, 1000, (self.count, 3)), rng.permutation(self.count)[:count]
        rows[places] = np.hstack([np.eye(2)[colours], distances])
        seen[self.name] = rows.astype(np.float32)
        if self.form == "masked":
            seen[f"{self.name}_mask"] = np.isin(np.arange(self.count), places).astype(np.int8)
        return seen
