"""Games whose faults a short spell of random play does not show, or only a team's reward does."""

from games.team_games import Exit
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec
from tiny_games import Simultaneous, alike


class LateWages(Exit):
    """From its 300th step on, it pays a_0 after that has left."""

    steps = 0

    def play(self, actions):
        self.steps += 1
        rewards, ended = super().play(actions)
        return {"a_0": float(self.steps >= 300)} | rewards, ended


class ShortShift(Simultaneous):
    """a_0 leaves at once, and a_1's time is up a step later. Their rival b_0 plays on."""

    length, render_mode = 4, None

    def __init__(self):
        super().__init__(*alike(["a_0", "a_1", "b_0"], spaces.Discrete(5), spaces.Discrete(2)))

    def see(self, agent):
        return self.time

    def play(self, actions):
        return dict.fromkeys(actions, 1.0), ["a_0"]

    def step(self, actions):
        seen, rewards, ended, cut, infos = super().step(actions)
        if self.time == 2:
            cut["a_1"], self.agents = True, ["b_0"]
        return seen, rewards, ended, cut, infos


def short_shift_in_turn():
    return parallel_to_aec(ShortShift())
