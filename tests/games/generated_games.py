"""Games drawn from a seed, each written in every interface that marl reads.

`make(interface, seed, habits)` gives an env, and `Arrays` is the same game as a `BatchedEnv`. Who
is in an `Episode`, and when, follows from the seed of its reset alone. What a mover is paid also
depends on its action. Every episode is appended to `PLAYED` as it starts, and keeps its own account
of the moves and payments, against which a test can hold what marl made of them.

An observation is [the episode's key, the time, the agent's place], so it names its move. Payments
are multiples of 1/8, so their sums are exact in float32.
"""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from marl import BatchedEnv, GameSpec

# joins: some agents come in late. leaves: some are terminated early. returns: and come back.
# waits: some sit out a step. late_pay: agents are paid after their exit, until their next move.
# truncation: time limits end episodes, and with `leaves` single lives.
HABITS = ("joins", "leaves", "returns", "waits", "late_pay", "masks", "truncation", "infos")
CANNOT = {
    "parallel": {"waits"},
    "aec": {"waits"},
    "tuple": {"waits", "joins", "returns"},
    "dict": set(),
    "rllib": set(),
    "arrays": set(),
}
INTERFACES = tuple(CANNOT)
KEYS = 2**24
SEEN = spaces.Box(0, KEYS, (3,), np.float32)
MOVES = spaces.Discrete(3)
PLAYED = []


def draw_habits(interface, seed, without=()):
    """About two thirds of the habits that an interface can express."""
    kept = np.random.default_rng([seed, 1]).random(len(HABITS)) < 0.65
    barred = CANNOT[interface] | set(without)
    return [habit for habit, keep in zip(HABITS, kept, strict=True) if keep and habit not in barred]


def env_settings(interface, seed, habits=None):
    """The `factory` and `kwargs` of an `EnvConfig` for one game."""
    habits = draw_habits(interface, seed) if habits is None else list(habits)
    kwargs = {"seed": seed, "habits": habits}
    if interface == "arrays":
        return {"factory": f"{__name__}:Arrays", "kwargs": kwargs}
    return {"factory": f"{__name__}:make", "kwargs": kwargs | {"interface": interface}}


def make(interface="parallel", seed=0, habits=()):
    if interface == "rllib":
        return _rllib_env(seed, habits)
    kinds = {"parallel": Parallel, "aec": Turns, "tuple": Tuples, "dict": Dicts}
    return kinds[interface](seed, habits)


class Rules:
    """What all the episodes of one game have in common."""

    def __init__(self, seed, habits, one_mover=False):
        self.seed, self.habits, self.one_mover = seed, set(habits), one_mover
        self.count = int(np.random.default_rng([seed, 0]).integers(2, 5))
        self.names = [f"agent_{place}" for place in range(self.count)]
        masked = spaces.Dict(observation=SEEN, action_mask=spaces.MultiBinary(3))
        self.seen = masked if "masks" in self.habits else SEEN

    def start(self, seed):
        PLAYED.append(Episode(self, int(np.random.default_rng(seed).integers(KEYS))))
        return PLAYED[-1]


class Episode:
    """One episode. Its arrays are by agent, and say how things stand after the last step.

    Attributes:
        moves: (time, place, action) for each move.
        payments: (time, place, amount, was alive) for each payment, in the step from that time.
        exits: (time, place, truncated) for each exit, in the step from that time.
        reports: (time, place, info) for each info that is not empty, at that time.
    """

    def __init__(self, rules, key):
        self.rules, self.key, self.time, self.done = rules, key, 0, False
        self.rng = np.random.default_rng([rules.seed, key])
        self.length = int(self.rng.integers(3, 12))
        # Somebody stays to the end, as an episode is over once it is empty.
        self.stayer = np.arange(rules.count) == self.rng.integers(rules.count)
        self.alive = ~self._chance("joins", 0.4) | self.stayer
        self.joined = self.alive.copy()
        self.terminated, self.truncated, self.away = np.zeros((3, rules.count), bool)
        self.rewards = np.zeros(rules.count)
        self.moves, self.payments, self.exits, self.reports = [], [], [], []
        self._prepare(self.alive)

    @property
    def returns(self):
        totals = np.zeros(self.rules.count)
        for _, place, amount, _ in self.payments:
            totals[place] += amount
        return totals

    def numbers(self, place):
        return np.array([self.key, self.time, place], np.float32)

    def observe(self, place):
        if "masks" not in self.rules.habits:
            return self.numbers(place)
        return {"observation": self.numbers(place), "action_mask": self.legal[place].astype("i1")}

    def step(self, actions):
        """`actions` is by place, and must have a legal one for each agent that is acting."""
        rng, count, was_alive = self.rng, self.rules.count, self.alive
        self.away = self.away & ~self.acting
        paid = was_alive & ~self.away & (rng.random(count) < 0.7)
        paid |= self.joined & self._chance("late_pay", 0.3)
        self.rewards = paid * rng.integers(-16, 17, count) / 8
        for place in np.flatnonzero(self.acting).tolist():
            action = int(actions[place])
            assert self.legal[place, action], "an illegal action"
            self.moves.append((self.time, place, action))
            self.rewards[place] += action
        self.done = self.time + 1 == self.length
        leaving = was_alive & (self._chance("leaves", 0.2) & ~self.stayer | self.done)
        cut = self._chance("truncation", 0.5)
        self.truncated = leaving & (cut[0] if self.done else cut)
        self.terminated = leaving & ~self.truncated
        coming = np.where(self.joined, self._chance("returns", 0.4), self._chance("joins", 0.4))
        self.alive = was_alive & ~leaving | ~was_alive & coming & (not self.done)
        self.joined, self.away = self.joined | self.alive, self.away | leaving
        for place in np.flatnonzero(self.rewards).tolist():
            self.payments.append((self.time, place, self.rewards[place], bool(was_alive[place])))
        self.exits += [(self.time, p, bool(self.truncated[p])) for p in np.flatnonzero(leaving)]
        self.time += 1
        self._prepare(self.alive | leaving)

    def _chance(self, habit, probability):
        return (self.rng.random(self.rules.count) < probability) & (habit in self.rules.habits)

    def _prepare(self, shown):
        rng, count = self.rng, self.rules.count
        self.shown = np.flatnonzero(shown).tolist()
        self.acting = self.alive & ~self._chance("waits", 0.3)
        if self.alive.any() and (self.rules.one_mover or not self.acting.any()):
            self.acting = np.arange(count) == rng.choice(np.flatnonzero(self.alive))
        self.legal = (rng.random((count, 3)) < 0.5) | ("masks" not in self.rules.habits)
        self.legal[np.arange(count), rng.integers(3, size=count)] = True
        self.infos = [{} for _ in range(count)]
        for place in self.shown if "infos" in self.rules.habits else ():
            self.infos[place] = {"level": int(rng.integers(10)), "hit": bool(rng.random() < 0.3)}
            self.reports.append((self.time, place, dict(self.infos[place])))


class _Named:
    """What the interfaces that name their agents share."""

    metadata = {"name": "generated", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, seed, habits):
        super().__init__()
        self.rules = Rules(seed, habits, one_mover=isinstance(self, AECEnv))
        self.possible_agents = list(self.rules.names)

    def named(self, values, places):
        return {self.rules.names[place]: values[place] for place in places}

    def look(self, places):
        self.agents = [self.rules.names[place] for place in np.flatnonzero(self.episode.alive)]
        return {self.rules.names[place]: self.episode.observe(place) for place in places}

    def outcome(self):
        """The rewards, terminations, truncations and infos of the last step."""
        episode, shown = self.episode, self.episode.shown
        paid = sorted({*shown, *np.flatnonzero(episode.rewards).tolist()})
        return (
            self.named(episode.rewards.tolist(), paid),
            self.named(episode.terminated.tolist(), shown),
            self.named(episode.truncated.tolist(), shown),
            self.named(episode.infos, shown),
        )

    def play(self, actions):
        places = {self.rules.names.index(agent): action for agent, action in actions.items()}
        assert sorted(places) == np.flatnonzero(self.episode.acting).tolist(), "wrong movers"
        self.episode.step(places)


class _PettingZoo(_Named):
    def observation_space(self, agent):
        return self.rules.seen

    def action_space(self, agent):
        return MOVES


class Parallel(_PettingZoo, ParallelEnv):
    def reset(self, seed=None, options=None):
        self.episode = self.rules.start(seed)
        return self.look(self.episode.shown), self.outcome()[3]

    def step(self, actions):
        self.play(actions)
        return self.look(self.episode.shown), *self.outcome()


class Turns(_PettingZoo, AECEnv):
    """One agent moves in each step, and those that have left take a dead step before the next."""

    def observe(self, agent):
        return self.episode.observe(self.rules.names.index(agent))

    def reset(self, seed=None, options=None):
        self.episode, self._cumulative_rewards = self.rules.start(seed), {}
        self._show()

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            assert action is None
            self.agents.remove(agent)
            for table in (self.terminations, self.truncations, self.infos, self.rewards):
                del table[agent]
            del self._cumulative_rewards[agent]
            self._clear_rewards()
            self._select()
        else:
            self._cumulative_rewards[agent] = 0.0
            self.play({agent: action})
            self._show()

    def close(self):
        pass

    def _show(self):
        self.rewards, self.terminations, self.truncations, self.infos = self.outcome()
        self.agents, owed = list(self.terminations), self._cumulative_rewards
        self._cumulative_rewards = {a: owed.get(a, 0.0) + self.rewards[a] for a in self.agents}
        self._select()

    def _select(self):
        gone = [a for a in self.agents if self.terminations[a] or self.truncations[a]]
        self.agent_selection = gone[0] if gone else self.rules.names[self.episode.acting.argmax()]


class Tuples(gymnasium.Env):
    """An agent's flag stays up for as long as it is away. The infos are a list."""

    def __init__(self, seed, habits):
        self.rules = Rules(seed, habits)
        self.observation_space = spaces.Tuple([self.rules.seen] * self.rules.count)
        self.action_space = spaces.Tuple([MOVES] * self.rules.count)

    def look(self):
        return tuple(map(self.episode.observe, range(self.rules.count)))

    def reset(self, seed=None, options=None):
        self.episode, self.cut = self.rules.start(seed), np.zeros(self.rules.count, bool)
        return self.look(), self.episode.infos

    def step(self, actions):
        assert actions in self.action_space
        episode = self.episode
        episode.step(actions)
        self.cut = (self.cut | episode.truncated) & ~episode.alive
        return self.look(), episode.rewards, ~episode.alive & ~self.cut, self.cut, episode.infos


class Dicts(_Named, gymnasium.Env):
    """Only the agents that are to act are observed, so there is no last observation."""

    def __init__(self, seed, habits):
        super().__init__(seed, habits)
        del self.possible_agents
        self.observation_space = spaces.Dict(dict.fromkeys(self.rules.names, self.rules.seen))
        self.action_space = spaces.Dict(dict.fromkeys(self.rules.names, MOVES))

    def reset(self, seed=None, options=None):
        self.episode = self.rules.start(seed)
        return self.look(np.flatnonzero(self.episode.acting)), self.outcome()[3]

    def step(self, actions):
        self.play(actions)
        return self.look(np.flatnonzero(self.episode.acting)), *self.outcome()


def _rllib_env(seed, habits):
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    class RLlib(_Named, MultiAgentEnv):
        """Only the agents that are to act, or have just left, are observed."""

        def __init__(self):
            super().__init__(seed, habits)
            self.observation_spaces = dict.fromkeys(self.possible_agents, self.rules.seen)
            self.action_spaces = dict.fromkeys(self.possible_agents, MOVES)

        def observed(self):
            episode = self.episode
            places = np.flatnonzero(episode.acting | episode.terminated | episode.truncated)
            return self.look(places.tolist())

        def reset(self, *, seed=None, options=None):
            self.episode = self.rules.start(seed)
            return self.observed(), self.outcome()[3]

        def step(self, actions):
            self.play(actions)
            rewards, ends, cuts, infos = self.outcome()
            cut = self.episode.done and any(cuts.values())
            ends["__all__"], cuts["__all__"] = self.episode.done and not cut, cut
            return self.observed(), rewards, ends, cuts, infos

    return RLlib()


class Arrays(BatchedEnv):
    """It has no infos. As in the other interfaces, each reset draws one seed for each copy."""

    def __init__(self, size, rng, seed=0, habits=()):
        self.rules, self.episodes = Rules(seed, habits), [None] * size
        spec = GameSpec.of(
            dict.fromkeys(self.rules.names, SEEN),
            dict.fromkeys(self.rules.names, MOVES),
            turn_based="waits" in habits,
            masked="masks" in habits,
        )
        super().__init__(spec, size, rng)

    def reset(self, rows):
        for row, seed in zip(rows, self.rng.integers(2**31, size=len(rows)), strict=True):
            self.episodes[row] = self.rules.start(seed)
            self._show(row, "alive", "acting", "done")

    def step(self, actions):
        for row in np.flatnonzero(~self.done):
            self.episodes[row].step([own[row] for own in actions])
            self._show(row, "alive", "acting", "done", "rewards", "terminated", "truncated")

    def _show(self, row, *names):
        episode = self.episodes[row]
        for name in names:
            getattr(self, name)[row] = getattr(episode, name)
        for place in range(self.rules.count):
            self.observations[place][row] = episode.numbers(place)
            self.legal[place][row] = episode.legal[place]
