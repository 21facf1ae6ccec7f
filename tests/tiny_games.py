"""Games small enough to learn in a second, each with a known best return. None imports marl."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Simultaneous(ParallelEnv):
    """Subclasses give `see` and `play`, which returns the rewards and who has terminated."""

    metadata = {"name": "tiny"}  # noqa: RUF012
    length = 1

    def __init__(self, observations, actions):
        self.possible_agents = list(observations)
        self._observations, self._actions = observations, actions

    def observation_space(self, agent):
        return self._observations[agent]

    def action_space(self, agent):
        return self._actions[agent]

    def info(self, agent):
        return {}

    def begin(self):
        self.cue = int(self.rng.integers(2))

    def reset(self, seed=None, options=None):
        self.rng, self.time = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        self.begin()
        return {a: self.see(a) for a in self.agents}, {a: self.info(a) for a in self.agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert all(self.action_space(agent).contains(actions[agent]) for agent in actions)
        rewards, dead = self.play(actions)
        self.time += 1
        present = self.agents
        ends = {agent: agent in dead for agent in present}
        cuts = {agent: self.time >= self.length and agent not in dead for agent in present}
        self.agents = [agent for agent in present if not (ends[agent] or cuts[agent])]
        seen = {agent: self.see(agent) for agent in present}
        return seen, rewards, ends, cuts, {agent: self.info(agent) for agent in present}


def alike(agents, observation, action):
    return dict.fromkeys(agents, observation), dict.fromkeys(agents, action)


class Cue(Simultaneous):
    """Repeat a cue: 1. It prints, reuses its array, and can be told to go wrong."""

    def __init__(self, fault=None):
        super().__init__(*alike(["a_0", "a_1"], spaces.Box(0, 1, (2,)), spaces.Discrete(2)))
        self.fault, self.array = fault, np.zeros(2, np.float32)

    def see(self, agent):
        self.array[:] = np.eye(2)[self.cue]
        return self.array * np.nan if (self.fault, agent) == ("observation", "a_1") else self.array

    def play(self, actions):
        if self.fault == "raises":
            raise ZeroDivisionError("the game's own bug")
        rewards = {agent: float(action == self.cue) for agent, action in actions.items()}
        self.cue = 1 - self.cue
        wrong = {"reward": np.nan, "overflow": 1e39}
        return rewards | ({"a_1": wrong[self.fault]} if self.fault in wrong else {}), self.agents


# For each kind of observation: its space, and the cue in it.
OBSERVATIONS = {
    "float64_values": (spaces.Box(-9, 9, (1,), np.float32), lambda cue: np.array([5.0 + cue])),
    "integers": (spaces.Box(-9, 9, (2, 2), np.int32), lambda cue: np.eye(2, dtype="i4") * -cue),
    "board": (spaces.Box(0, 1, (3, 3, 2), np.int8), lambda cue: np.full((3, 3, 2), cue, np.int8)),
    "picture": (spaces.Box(0, 255, (21, 26, 1), np.uint8), lambda c: np.full((21, 26, 1), c * 255)),
    "discrete": (spaces.Discrete(2, start=3), lambda cue: 3 + cue),
    "multi_discrete": (spaces.MultiDiscrete([3, 2]), lambda cue: np.array([2, cue])),
    "multi_binary": (spaces.MultiBinary(2), lambda cue: np.array([1, cue], np.int8)),
    "nested": (
        spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)]), b=spaces.Discrete(3)),
        lambda cue: {"b": 2, "a": (cue, np.ones(1, np.float32))},
    ),
}
# For each kind of action: its space, and what it earns given the cue.
ACTIONS = {
    "shifted": (spaces.Discrete(3, start=-1), lambda action, cue: action == cue),
    "several": (spaces.MultiDiscrete([2, 3]), lambda a, cue: list(a) == [cue, 2 - cue]),
    "bounded": (
        spaces.Box(10, 20, (1,)),
        lambda action, cue: 1 - abs(action[0] - 12 - 6 * cue) / 5,
    ),
}


class EverySpace(Simultaneous):
    """One agent for each space, all in one game. Each earns 1 by answering the cue."""

    def __init__(self, names=(*OBSERVATIONS, *ACTIONS)):
        usual = spaces.Discrete(2)
        super().__init__(
            {f"{name}_0": OBSERVATIONS.get(name, [usual])[0] for name in names},
            {f"{name}_0": ACTIONS.get(name, [usual])[0] for name in names},
        )

    def see(self, agent):
        return OBSERVATIONS[agent[:-2]][1](self.cue) if agent[:-2] in OBSERVATIONS else self.cue

    def play(self, actions):
        paid = {a: ACTIONS.get(a[:-2], [None, np.equal])[1](actions[a], self.cue) for a in actions}
        return {agent: float(reward) for agent, reward in paid.items()}, self.agents


class Masked(Simultaneous):
    """Action n pays n, and either 2 or 3 is illegal, which raises. The best averages 2.5."""

    def __init__(self, where):
        self.where, seen = where, spaces.Box(0, 1, (1,))
        if where == "observation":
            seen = spaces.Dict(observation=seen, action_mask=spaces.MultiBinary(4))
        super().__init__(*alike(["a_0"], seen, spaces.Discrete(4)))

    def mask(self):
        return {"action_mask": np.array([1, 1, self.cue, 1 - self.cue], np.int8)}

    def see(self, agent):
        blank = np.ones(1, np.float32)
        return {"observation": blank} | self.mask() if self.where == "observation" else blank

    def info(self, agent):
        return self.mask() if self.where == "info" else {}

    def play(self, actions):
        assert self.mask()["action_mask"][actions["a_0"]], "an illegal action was sent"
        return {"a_0": float(actions["a_0"])}, self.agents


class Survival(Simultaneous):
    """Action 1 pays 2 and kills; action 0 pays 1. With time unseen, only a value that is
    bootstrapped at the time limit says to stay alive throughout, for a return of `length`."""

    def __init__(self, length=1):
        super().__init__(*alike(["a_0", "a_1"], spaces.Discrete(1), spaces.Discrete(2)))
        self.length = length

    def see(self, agent):
        return 0

    def play(self, actions):
        return {a: 1.0 + actions[a] for a in actions}, [a for a in actions if actions[a]]


class Latecomer(Simultaneous):
    """`late_0` joins after one step, when `early_0` dies unobserved. Each earns 1 for the cue."""

    def __init__(self):
        super().__init__(*alike(["early_0", "late_0"], spaces.Discrete(2), spaces.Discrete(2)))

    def begin(self):
        super().begin()
        self.agents = ["early_0"]

    def see(self, agent):
        return self.cue

    def step(self, actions):
        (agent,) = actions
        self.agents = ["late_0"] if agent == "early_0" else []
        seen = dict.fromkeys(self.agents, self.cue)
        return seen, {agent: float(actions[agent] == self.cue)}, {agent: True}, {}, {}


class Recall(Simultaneous):
    """The cue shows only at the start, and is asked for two steps later: 1, or 0.5 by chance."""

    length = 3

    def __init__(self):
        super().__init__(*alike(["a_0", "a_1"], spaces.Box(-9, 9, (2,)), spaces.Discrete(2)))

    def begin(self):
        self.cues = dict(zip(self.agents, self.rng.integers(2, size=2), strict=True))

    def see(self, agent):
        return np.array([(2 * self.cues[agent] - 1) * (self.time == 0), self.time], np.float32)

    def play(self, actions):
        asked = self.time == 2
        return {
            a: float(asked and actions[a] == self.cues[a]) for a in actions
        }, actions if asked else []


class Roles(Simultaneous):
    """Two agents that see the same earn 1 each if they differ, so they cannot share blindly."""

    def __init__(self):
        super().__init__(*alike(["a_0", "a_1"], spaces.Discrete(1), spaces.Discrete(2)))

    def see(self, agent):
        return 0

    def play(self, actions):
        return dict.fromkeys(actions, float(actions["a_0"] > actions["a_1"])), self.agents


class Turns(AECEnv):
    """Subclasses give `see`, and `play`, which sets rewards and returns who is next, or None."""

    metadata = {"name": "tiny_turns"}  # noqa: RUF012
    possible_agents = ("p_0", "p_1")
    observations, actions = spaces.Discrete(8), spaces.Discrete(2)

    def observation_space(self, agent):
        return self.observations

    def action_space(self, agent):
        return self.actions

    def observe(self, agent):
        return self.see(agent)

    def reset(self, seed=None, options=None):
        self.rng, self.time = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        self.agent_selection = self.agents[0]
        self.cue = int(self.rng.integers(2))

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        self._cumulative_rewards[agent] = 0
        self._clear_rewards()
        following = self.play(agent, action)
        self.time += 1
        if following is None:
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = following or agent
        self._accumulate_rewards()
        return None


class Trap(Turns):
    """p_0 moves, then p_1 twice. Action 1 pays p_0 1 at once, and costs it 3 on p_1's last move,
    after which it never moves. p_1 earns 1 for recalling a cue from its first turn, if `hidden`."""

    def __init__(self, hidden=False):
        self.hidden = hidden

    def see(self, agent):
        return 2 * self.time + self.cue * (self.time == 1 or not self.hidden)

    def play(self, agent, action):
        if self.time == 0:
            self.greedy = self.rewards["p_0"] = action
        if self.time < 2:
            return "p_1"
        self.rewards.update(p_0=-3 * self.greedy, p_1=float(action == self.cue))
        return None
