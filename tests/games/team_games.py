"""Tiny games about teams, talking and reading, each with a known best return."""

import numpy as np
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec
from tiny_games import Simultaneous, alike


class Exit(Simultaneous):
    """Everyone present earns `together` a step. Action 0 takes a_0 out of the game, and on the
    last step that brings a_1 `later`. With the defaults, leaving in time is worth 5.2 a head and
    staying 0.3. With together=-0.1 later=-10, staying is worth -0.3 and leaving -5.1 at best."""

    length = 3

    def __init__(self, together=0.1, later=10.0, own_pay=False):
        super().__init__(*alike(["a_0", "a_1"], spaces.Discrete(6), spaces.Discrete(2)))
        self.together, self.later, self.own_pay = together, later, own_pay

    def see(self, agent):
        return min(self.time, 2) + 3 * (agent == "a_1")

    def play(self, actions):
        last = self.time == self.length - 1
        if "a_0" not in actions:
            return {"a_1": self.later * last}, actions if last else []
        rewards = {"a_0": self.together, "a_1": self.together * (2 if self.own_pay else 1)}
        return rewards, actions if last else ["a_0"] * (actions["a_0"] == 0)


def exit_in_turn(**kwargs):
    game = Exit(**kwargs)
    game.render_mode = None
    return parallel_to_aec(game)


class Handover(Simultaneous):
    """a_0 may leave at once, by action 0. Then `heir` earns 1 in each step, and otherwise 0.5.

    The clock runs out after `length` steps. With gamma=0.5 and a team's sum, leaving is worth 2.
    """

    def __init__(self, heir="a_1", length=2, joins=False):
        super().__init__(*alike(["a_0", heir], spaces.Discrete(4), spaces.Discrete(2)))
        self.heir, self.length, self.joins = heir, length, joins

    def begin(self):
        self.left = False
        self.agents = self.agents[: 2 - self.joins]

    def see(self, agent):
        return 2 * (agent == self.heir) + self.left

    def play(self, actions):
        leaves = actions.get("a_0") == 0
        self.left |= leaves
        rewards = dict.fromkeys(actions, 0.0) | {list(actions)[-1]: 1.0 if self.left else 0.5}
        return rewards, ["a_0"] * leaves

    def step(self, actions):
        seen, rewards, ended, cut, infos = super().step(actions)
        if self.left and self.heir not in seen and self.time < self.length:
            heir = self.heir
            self.agents, seen[heir], rewards[heir], infos[heir] = [heir], self.see(heir), 0.0, {}
            ended[heir] = cut[heir] = False
        return seen, rewards, ended, cut, infos


class Turncoat(Simultaneous):
    """Pays both the same, or as `rivals` opposite rewards, until `turn` or step `turns_at`."""

    def __init__(self, rivals=False, turns_at=None, ends=True):
        super().__init__(*alike(["a_0", "a_1"], spaces.Discrete(2), spaces.Discrete(2)))
        self.second, self.turns_at, self.steps = -1.0 if rivals else 1.0, turns_at, 0
        self.ends = ends

    def turn(self):
        self.second = 2.0

    def see(self, agent):
        return self.cue

    def play(self, actions):
        self.steps += 1
        if self.steps == self.turns_at:
            self.turn()
        return {"a_0": 1.0, "a_1": self.second}, actions if self.ends else []


class Whisper(Simultaneous):
    """Each agent earns 1 for naming its neighbour's secret: 0.5 by chance, and 1 by talking.

    Agents stand in pairs that are far apart, so with four only the right one must be heard.
    """

    def __init__(self, agents=2):
        names = [f"a_{index}" for index in range(agents)]
        super().__init__(*alike(names, spaces.Box(-50, 50, (2,)), spaces.Discrete(2)))

    def begin(self):
        self.secrets = self.rng.integers(2, size=len(self.agents))

    def see(self, agent):
        index = int(agent[2:])
        return np.float32([self.secrets[index], 20 * (index // 2) + index % 2])

    def play(self, actions):
        return {a: float(actions[a] == self.secrets[int(a[2:]) ^ 1]) for a in actions}, actions


class Long(Simultaneous):
    """An episode lasts `length` steps and pays 0, or by `luck` ends at once and pays 1."""

    def __init__(self, length=40, luck=0.0):
        super().__init__(*alike(["a_0"], spaces.Box(0, length, (1,)), spaces.Discrete(2)))
        self.length, self.luck = length, luck

    def see(self, agent):
        return np.float32([self.time])

    def play(self, actions):
        lucky = self.time == 0 and self.rng.random() < self.luck
        return {"a_0": float(lucky)}, ["a_0"] * lucky


def _planes(shape, cue, value):
    picture = np.zeros(shape, np.uint8)
    picture[..., : shape[-1] // 2 if cue else None] = value
    return picture


# For each way of showing a cue: its space, and the observation.
VIEWS = {
    "flags": (spaces.Box(0, 255, (2,), np.uint8), lambda cue: np.eye(2, dtype=np.uint8)[cue]),
    "tiles": (spaces.Box(0, 255, (22, 22, 2), np.uint8), lambda cue: _planes((22, 22, 2), cue, 2)),
    "stack": (spaces.Box(0, 255, (6, 21, 24), np.uint8), lambda c: _planes((6, 21, 24), c, 200)),
    "board": (spaces.Box(0, 1, (5, 8, 8), np.uint8), lambda cue: _planes((5, 8, 8), cue, 1)),
    "camera": (
        spaces.Dict(eye=spaces.Box(0, 255, (3, 20, 20), np.uint8), clock=spaces.Discrete(2)),
        lambda cue: {"eye": _planes((3, 20, 20), cue, 255), "clock": 0},
    ),
}


class Views(Simultaneous):
    """Two agents for each view. Each earns 1 by answering the cue."""

    def __init__(self, names=tuple(VIEWS)):
        seen = {f"{name}_{index}": VIEWS[name][0] for name in names for index in range(2)}
        super().__init__(seen, dict.fromkeys(seen, spaces.Discrete(2)))

    def see(self, agent):
        return VIEWS[agent[:-2]][1](self.cue)

    def play(self, actions):
        return {agent: float(action == self.cue) for agent, action in actions.items()}, actions
