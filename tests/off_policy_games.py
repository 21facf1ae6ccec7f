"""Tiny games for the algorithms that learn from replay, and a way to look inside those."""

from contextlib import contextmanager

import numpy as np
from gymnasium import spaces
from tiny_games import Simultaneous, alike

from marl.composition import compose
from marl.envs.game import Game
from marl.rllib.building import Players, algorithm_config
from marl.training.new_run import new_run

QUICK = (
    "algorithm.num_envs=8",
    "algorithm.batch_env_steps=96",
    "algorithm.warmup_env_steps=0",
    "algorithm.batch_size=64",
    "algorithm.lr=0.01",
    "algorithm.tau=0.1",
    "model.hidden=[32]",
    "evaluation.episodes=0",
    "resources.threads=1",
    "resources.runners=0",
)


@contextmanager
def started(*words):
    """A run at step 0, as its RLlib algorithm, its learner and its first checkpoint."""
    config = compose([*QUICK, *words])
    run_spec, start = new_run(config, Game(config.env))
    algorithm = algorithm_config(run_spec, Players(start.record.frozen)).build_algo()
    try:
        algorithm.load_policies({name: one.arrays for name, one in start.policies.items()})
        yield algorithm, algorithm._on_learners(lambda host: host.core), start
    finally:
        algorithm.stop()


class TwoStep(Simultaneous):
    """The QMIX paper's game. a_0 chooses between a sure 7, and a table whose best entry is 8."""

    length = 2

    def __init__(self):
        super().__init__(*alike(["a_0", "a_1"], spaces.Discrete(3), spaces.Discrete(2)))

    def begin(self):
        self.stage = 0

    def see(self, agent):
        return self.stage

    def state(self):
        return np.eye(3, dtype=np.float32)[self.stage]

    def play(self, actions):
        if self.stage == 0:
            self.stage = 1 + actions["a_0"]
            return dict.fromkeys(actions, 0.0), []
        paid = 7 if self.stage == 1 else [[0, 1], [1, 8]][actions["a_0"]][actions["a_1"]]
        return dict.fromkeys(actions, float(paid)), self.agents


class Aim(Simultaneous):
    """a_0 sets a dial, and is paid only a step later, when b_0 sets its own. The best is 1 each."""

    length = 2

    def __init__(self):
        dials = {"a_0": spaces.Box(0, 4, (1,)), "b_0": spaces.Box(-1, 1, (2,))}
        super().__init__(dict.fromkeys(dials, spaces.Box(-9, 9, (3,))), dials)

    def begin(self):
        super().begin()
        self.miss = 0.0

    def see(self, agent):
        return np.array([self.cue, self.time, self.miss], np.float32)

    def play(self, actions):
        if self.time == 0:
            self.miss = abs(actions["a_0"][0] - 1 - 2 * self.cue) / 2
            return dict.fromkeys(actions, 0.0), []
        miss = np.abs(actions["b_0"] - [0.5, self.cue - 0.5]).mean()
        return dict.fromkeys(actions, float(1 - self.miss - miss)), self.agents


class Comings(Simultaneous):
    """Agents die, are cut short and join at random. `diary` gets every step of every copy.

    An entry has, for each agent, what it has seen and done in its life before and after the step.
    """

    diary = []  # noqa: RUF012

    def __init__(self, continuous=False):
        agents = ["a_0", "a_1", "b_0", "c_0"]
        sizes = {agent: 3 if agent[0] == "a" else 2 for agent in agents}
        super().__init__(
            {agent: spaces.Box(-9, 9, (size,)) for agent, size in sizes.items()},
            {
                agent: spaces.Box(-1, 1, (size,)) if continuous else spaces.Discrete(size + 1)
                for agent, size in sizes.items()
            },
        )
        self.continuous, self.clock = continuous, 0

    def begin(self):
        self.agents = ["a_0", "c_0"] + ["b_0"] * self.rng.integers(2)
        self.episode = []
        self.lives = {agent: [self.sight(agent)] for agent in self.agents}
        self.hidden = self.rng.normal(size=5).astype(np.float32)

    def sight(self, agent, **before):
        seen = self.rng.normal(size=self.observation_space(agent).shape).astype(np.float32)
        legal = self.rng.permutation(len(seen) + 1) > 0
        return {"seen": seen, "legal": legal, **before}

    def see(self, agent):
        return self.lives[agent][-1]["seen"]

    def info(self, agent):
        return {} if self.continuous else {"action_mask": self.lives[agent][-1]["legal"]}

    def state(self):
        return self.hidden

    def step(self, actions):
        before, state = {agent: self.lives[agent] for agent in actions}, self.hidden
        self.hidden = self.rng.normal(size=5).astype(np.float32)
        rewards = {agent: float(self.rng.normal()) for agent in actions}
        fates = {agent: self.rng.choice(3, p=(0.6, 0.25, 0.15)) for agent in actions}
        for agent, action in actions.items():
            sight = self.sight(agent, action=action, reward=rewards[agent])
            self.lives[agent] = [*self.lives[agent], sight]
        joining = [a for a in self.possible_agents if a not in actions and self.rng.random() < 0.25]
        self.lives |= {agent: [self.sight(agent)] for agent in joining}
        self.agents = [agent for agent in actions if fates[agent] == 0] + joining
        shown = [*actions, *joining]
        after = {agent: self.lives[agent] for agent in shown if fates.get(agent) != 1}
        entry = {"before": before, "actions": actions, "rewards": rewards, "after": after} | {
            "joining": joining,
            "state": state,
            "next_state": self.hidden,
        }
        self.diary.append(entry)
        self.episode.append(entry)
        entry |= {"episode": self.episode, "time": len(self.episode) - 1, "clock": self.clock}
        self.clock += 1
        return (
            {agent: self.see(agent) for agent in shown},
            dict.fromkeys(shown, 0.0) | rewards,
            {agent: fates.get(agent) == 1 for agent in shown},
            {agent: fates.get(agent) == 2 for agent in shown},
            {agent: self.info(agent) for agent in shown},
        )


class Rent(Simultaneous):
    """Each step costs 1, and action 0 is never legal. `last` is the mask at the cut."""

    length = 3

    def __init__(self, last=(0, 1, 1)):
        super().__init__(*alike(["a_0", "b_0"], spaces.Discrete(1), spaces.Discrete(3)))
        self.last = last

    def see(self, agent):
        return 0

    def info(self, agent):
        mask = (0, 1, 1) if self.agents else self.last
        return {} if mask is None else {"action_mask": np.array(mask, np.int8)}

    def play(self, actions):
        return dict.fromkeys(actions, -1.0), []
