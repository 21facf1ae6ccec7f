"""Games for the page of `marl play`."""

import numpy as np
from gymnasium import spaces
from sharing_games import Noise

from marl import BatchedEnv, Board, EnvPlugin, GameSpec

MARKUP = "<img src=x onerror=hit=1><b>&lt;"


class Walk(BatchedEnv):
    """Written only as arrays. Each step to the right pays 1, and the third ends the episode."""

    def __init__(self, size, rng):
        seen, moves = {"walker": spaces.Box(0, 3, (1,))}, {"walker": spaces.Discrete(2)}
        super().__init__(GameSpec.of(seen, moves), size, rng)

    def reset(self, rows):
        self.observations[0][rows] = 0
        self.acting[rows] = self.alive[rows] = True
        self.done[rows] = False

    def step(self, actions):
        self.rewards[:, 0] = actions[0] * ~self.done
        self.observations[0] += self.rewards.astype(np.float32)
        self.terminated[:, 0] = self.done[:] = self.observations[0][:, 0] == 3
        self.acting[:, 0] = self.alive[:, 0] = ~self.done

    def render(self, row):
        return np.full((6, 8, 3), (50 * self.observations[0][row, 0], 20, 30), np.uint8)


def _marked_up():
    env = Noise("board")
    env.possible_agents[1] = MARKUP
    env._spaces[MARKUP] = env._spaces["bot_1"]
    return env


walk = EnvPlugin(batched=Walk, keys=lambda: {(): 0, ("right",): 1})
throttle = EnvPlugin(make=lambda: Noise("throttle"), text=lambda env, agent: MARKUP)
marked_board = EnvPlugin(
    make=_marked_up,
    action_names=lambda: [f"{MARKUP}{n}" for n in range(4)],
    board=lambda env, agent: Board([[1, 0]], [[0, 1]], [MARKUP] * 2, MARKUP, MARKUP),
)
