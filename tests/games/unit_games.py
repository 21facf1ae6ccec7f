"""One-step games whose best score is 1, each with numbers of an awkward size or kind."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

SIDES = np.eye(2)


def box(low, high, size=2, dtype=np.float32):
    return spaces.Box(low, high, (size,), dtype)


class Coin(ParallelEnv):
    """Each agent sees a coin of its own, and is paid `unit` for calling it."""

    metadata = {"name": "coin"}  # noqa: RUF012
    seen, moves = box(0, 1), spaces.Discrete(2)

    def __init__(self, agents=2, unit=1.0):
        self.possible_agents, self.unit = [f"caller_{i}" for i in range(agents)], unit

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.moves

    def show(self, side):
        return SIDES[side].astype(np.float32)

    def score(self, agent, actions):
        return actions[agent] == self.sides[agent]

    def look(self):
        return {agent: self.show(side) for agent, side in self.sides.items()}

    def reset(self, seed=None, options=None):
        self.rng, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        self.sides = {agent: int(self.rng.integers(2)) for agent in self.agents}
        return self.look(), {agent: {} for agent in self.agents}

    def step(self, actions):
        rewards = {agent: self.unit * float(self.score(agent, actions)) for agent in self.agents}
        flags = dict.fromkeys(self.agents, True), dict.fromkeys(self.agents, False)
        self.agents = []
        return self.look(), rewards, *flags, {agent: {} for agent in rewards}


class Awkward(Coin):
    """The coin shows only in a float64 time, which one step in ten is a marker for nothing."""

    seen = spaces.Dict(time=box(0, np.inf, 1, np.float64), flag=spaces.Discrete(2))

    def show(self, side):
        time = 1e300 if self.rng.random() < 0.1 else 2e9 + side
        return {"time": np.array([time]), "flag": 0}

    def state(self):
        return np.array([2e9 + side for side in self.sides.values()])


class Faint(Coin):
    def show(self, side):
        return np.float32(1e-9) * super().show(side)


class Vast(Coin):
    seen = spaces.Discrete(10**9, start=5)

    def show(self, side):
        return 5 + side * 123_456_789


class Dial(Coin):
    seen, moves = box(0, 1), box(-1, 1, 1)

    def score(self, agent, actions):
        return 1 - abs(actions[agent][0] - self.sides[agent] + 0.5)


class CallAndBid(Coin):
    """A right call pays most with a bid of 1.5 under its ceiling of -70, and there is no floor."""

    moves = spaces.Tuple([box(-np.inf, -70, 1), spaces.Discrete(2, start=3)])

    def score(self, agent, actions):
        assert self.moves.contains(actions[agent])
        bid, call = actions[agent]
        return (call - 3 == self.sides[agent]) * np.exp(-((bid[0] + 71.5) ** 2))


class Doorway(Coin):
    """All see the same, and are paid if the first two do different things."""

    def show(self, side):
        return np.ones(self.seen.shape, self.seen.dtype)

    def score(self, agent, actions):
        return actions["caller_0"] != actions["caller_1"]


class RollCall(Doorway):
    """All see the same picture, and each is paid for calling its own number."""

    seen = spaces.Box(0, 255, (20, 20, 1), np.uint8)

    def score(self, agent, actions):
        return agent == f"caller_{actions[agent]}"


class Unison(Doorway):
    """All are paid if they all do the same."""

    def score(self, agent, actions):
        return len(set(actions.values())) == 1


class Countless(Coin):
    moves = spaces.Discrete(10**8)
