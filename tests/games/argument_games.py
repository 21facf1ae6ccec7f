"""Games that take arguments which a config file cannot spell, or that fail as they are built."""

from __future__ import annotations

import enum
import math
from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper
from pettingzoo.utils.conversions import aec_wrapper_fn


class Season(enum.Enum):
    SPRING = "spring"
    WINTER = "winter"


class Orchard(ParallelEnv):
    """One step, whose pay has a digit for each argument that arrived in its own type."""

    metadata = {"name": "orchard"}  # noqa: RUF012
    render_mode = None
    possible_agents = ("picker_0", "picker_1")

    def __init__(self, prices=None, season: Season | None = None, gate=(0, 0), stock=0, any=None):
        self.pay = (prices or {}).get(7, 0) + 10 * (season is Season.WINTER)
        self.pay += 100 * (gate == (2, 3)) + 1000 * (stock == math.inf)
        self.any = any

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.agents = []
        parts = (1, float(self.pay), True, False, {})
        return tuple(dict.fromkeys(self.possible_agents, part) for part in parts)

    def render(self):
        return np.full((8, 8, 3), 200, np.uint8)


class Bonus(BaseParallelWrapper):
    def __init__(self, env, table, season=Season.SPRING):
        super().__init__(env)
        env.pay += 10_000 * table.get(True, 0) * (season is Season.WINTER)


class Passes(Orchard):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)


def forwards(**kwargs):
    return Orchard(**kwargs)


in_turns = aec_wrapper_fn(forwards)


def declares(
    seasons: dict[Season, list[Season]] | None = None,
    by_number: dict[int, float] | None = None,
    folder: Path | None = None,
    either: Season | str = "",
    walls=((0, 0),),
):
    return Orchard(any=(seasons, by_number, folder, either, walls))


def uses_up(queue):
    return Orchard(any=queue.pop())


def has_a_bug(rows=2):
    return Orchard(any=len(rows * 1.0))


def has_a_bug_and_needs(rows):
    return has_a_bug(rows)


def wants_even_rows(rows=2):
    if rows % 2:
        raise ValueError("rows must be even")
    return Orchard()
