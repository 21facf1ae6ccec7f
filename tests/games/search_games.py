"""A game that search may play, and variants that wrongly declare so."""

import threading
from dataclasses import replace

import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv

import marl
from marl_plugins.search.rules import Rules, View

ELSEWHERE = {}


class Nim(AECEnv, EzPickle):
    """Take one or two stones from either of two piles. Whoever takes the last stone wins.

    Whoever is to move loses just when the piles are equal modulo 3.
    """

    metadata = {"name": "nim"}  # noqa: RUF012

    def __init__(self, fault=None, prize=1, waits=0, render_mode=None):
        EzPickle.__init__(self, fault, prize, waits)
        self.prize, self.waits = prize, waits
        self.fault, self.possible_agents = fault, ["first", "second"]
        self.lock = threading.Lock() if fault == "lock" else None
        mask = spaces.Box(0, 1, (4,), np.int8)
        self._seen = spaces.Dict(observation=spaces.MultiDiscrete([4, 4]), action_mask=mask)
        self._moves = spaces.Discrete(4)

    def observation_space(self, agent):
        return self._seen

    def action_space(self, agent):
        return self._moves

    @property
    def piles(self):
        return ELSEWHERE.setdefault(id(self), [3, 2]) if self.fault == "global" else self._piles

    def reset(self, seed=None, options=None):
        ELSEWHERE.pop(id(self), None)
        self._piles = [3, 3] if self.fault == "mirror" else [3, 2]
        self.rng = np.random.default_rng(seed)
        self.card = self.rng.choice([-1, 1]) if self.fault == "card" else self.prize
        self.idle = 1 if self.fault == "secret_then_wait" else self.waits
        self.agents, self.agent_selection, self.secret = ["first", "second"], "first", None
        self.rewards, self._cumulative_rewards = ({"first": 0, "second": 0} for _ in range(2))
        self.terminations, self.truncations = ({"first": False, "second": False} for _ in range(2))
        self.infos = {"first": {}, "second": {}}

    def observe(self, agent):
        mask = [pile >= taken for pile in self.piles for taken in (1, 2)]
        return {"observation": np.array(self.piles), "action_mask": np.array(mask, np.int8)}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        rival = self.agent_selection = "second" if mover == "first" else "first"
        pile, extra = divmod(int(action), 2)
        if self.fault in ("secret", "secret_then_wait") and self.secret is None:
            # The first move takes nothing, and decides whether the last stone wins or loses.
            self.secret, self.card = action, 1 - 2 * extra
            self.agent_selection = mover if self.idle else rival
            return
        if self.idle:
            self.idle -= 1
            return
        self.piles[pile] -= 1 if self.fault == "dice" and self.rng.random() < 0.5 else 1 + extra
        self._cumulative_rewards[mover] = 0
        if not any(self.piles):
            self.rewards = {mover: self.card, rival: 0 if self.fault == "gift" else -self.card}
            self.terminations = {"first": True, "second": True}
        self._accumulate_rewards()


class PaysTheMover(Rules):
    """Nim's rules, but `play` gives the mover's reward in place of the first agent's."""

    def find(self, turn, mover):
        piles = turn.observations.reshape(-1, 2, 4).argmax(axis=2)
        return np.column_stack([piles, np.full(len(piles), mover)])

    def play(self, positions, actions):
        piles = positions[:, :2] - np.eye(2, dtype=int)[actions // 2] * (1 + actions[:, None] % 2)
        return np.column_stack([piles, 1 - positions[:, 2]]), 1.0 * ~piles.any(axis=1)

    def view(self, positions):
        piles = positions[:, :2]
        seen, legal = np.eye(4)[piles].reshape(-1, 8), (piles[..., None] >= (1, 2)).reshape(-1, 4)
        return View(seen, legal, positions[:, 2], ~piles.any(axis=1))


def unchanged(env):
    return env


nim = marl.EnvPlugin(
    make=Nim,
    groups=lambda agents: {"player": agents},
    teams=lambda agents: {agent: [agent] for agent in agents},
    has_winner=True,
    perfect_information=True,
    symmetries=lambda **_: [([4, 5, 6, 7, 0, 1, 2, 3], [2, 3, 0, 1])],
)
undeclared = replace(nim, perfect_information=False)
askew = replace(nim, symmetries=lambda **_: [([4, 5, 6, 7, 0, 1, 2, 3], [0, 1, 2, 3])])
one_askew = replace(nim, symmetries=lambda **_: 20 * nim.symmetries() + askew.symmetries())
misruled = replace(nim, rules=lambda **_: PaysTheMover())
no_order = replace(nim, symmetries=lambda **_: [([0] * 8, [0, 1, 2, 3])])
