"""`generated`: an opponent that is a new, random player in every episode of any discrete game."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Discrete

from marl import Opponent, Seat, Turn, UserError

# What a strategy's table holds, and so what it plays.
KINDS = HABIT, CYCLE, RESPONDER, SELF_WATCHER = range(4)
KIND_SHARES = (0.2, 0.05, 0.55, 0.2)
# A player has this many strategies, and one of these ways to choose among them.
STRATEGIES = 3
CHOICES = ONLY_ONE, AT_RANDOM, BY_EARNINGS = range(3)
CHOICE_SHARES = (0.5, 0.15, 0.35)
# A context is up to this many last turns. Contexts share a table's slots by a hash.
MAX_ORDER = 5
ORDER_SHARES = (0.2, 0.3, 0.2, 0.1, 0.05, 0.15)
# A table has at most so many slots, and fewer where actions are many.
MAX_SLOTS, MIN_SLOTS, TABLE_SIZE = 251, 7, 4096
# Observations are told apart by a hash into this many signals.
SIGNALS = 61
MAX_PERIOD = 12
MAX_BYTES = 2**30


@dataclass
class Traits:
    """What is drawn for each episode. Up to `shift` [copies, strategies], then [copies]."""

    kind: np.ndarray
    order: np.ndarray
    """How many turns a context holds. A cycle has its period here."""
    attends: np.ndarray
    """[..., 3]: whether a context holds its own actions, what it saw, and whether it was paid."""
    fading: np.ndarray
    """How much of a context's tally is kept at each visit. 0 keeps the last visit alone."""
    shift: np.ndarray
    """How many actions on from its table's choice it plays, which counters that choice."""
    choice: np.ndarray
    switching: np.ndarray
    """The chance in a turn of taking another strategy, or how fast earnings are forgotten."""
    noise: np.ndarray
    """The chance of a random action."""
    patience: np.ndarray
    """It plays at random while its recent rewards sum to less than minus this."""

    @classmethod
    def draw(cls, count: int, actions: int, rng: np.random.Generator) -> "Traits":
        shape = (count, STRATEGIES)
        kind = rng.choice(KINDS, shape, p=KIND_SHARES)
        order = rng.choice(MAX_ORDER + 1, shape, p=ORDER_SHARES)
        order = np.where(kind == HABIT, order % 3, order)
        views = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 0, 1]])
        counters = (kind == SELF_WATCHER) | (rng.random(shape) < 0.2)
        return cls(
            kind=kind,
            order=np.where(kind == CYCLE, rng.integers(1, MAX_PERIOD + 1, shape), order),
            attends=rng.choice(views, shape, p=(0.2, 0.35, 0.35, 0.1)),
            fading=rng.choice([1, 0.97, 0.85, 0.6, 0], shape, p=(0.45, 0.15, 0.15, 0.1, 0.15)),
            shift=counters * rng.integers(actions, size=shape),
            choice=rng.choice(CHOICES, count, p=CHOICE_SHARES),
            switching=10 ** rng.uniform(-2.5, -0.7, count),
            noise=rng.choice([0, 0.1, 0.3, 0.6, 1], count, p=(0.55, 0.15, 0.15, 0.1, 0.05)),
            patience=rng.choice([np.inf, 8, 3], count, p=(0.7, 0.15, 0.15)),
        )


class Generated(Opponent):
    """Draws a player for each episode, and needs to know nothing of the game but its spaces.

    Each strategy is a table of scores, [context, action]. A habit's is random: a fixed mix, a
    Markov chain or a conditional response. A cycle's context is the time. A responder tallies what
    each action would have earned after each context, so it counts frequencies or matches history,
    and plays the best response. A self-watcher tallies its own actions, as a rival would.

    What an action would have earned is the mean reward, so far in this seat, when that action was
    followed by the observation that came. That is exact where a player sees its rival's last move.
    """

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        game, size = seat.game, seat.size
        self._codec = game.action_codecs[seat.agent]
        if self._codec.low.size:
            raise UserError(
                f"generated needs discrete actions, and those of {seat.agent} in {game.name} are "
                "continuous. Seat random or a checkpoint."
            )
        # The parts of a MultiDiscrete action lie side by side, as in `Turn.legal`.
        self._starts = np.cumsum((0, *self._codec.choices[:-1]))
        self._width = width = sum(self._codec.choices)
        self._slots = min(max(TABLE_SIZE // width | 1, MIN_SLOTS), MAX_SLOTS)
        tables = (size, STRATEGIES, MAX_ORDER + 1, self._slots)
        if 4 * width * int(np.prod(tables)) > MAX_BYTES:
            raise UserError(
                f"generated needs over 1 GB for {size:,} games at once with {width:,} actions. "
                "Use fewer copies of the env."
            )
        length = int(np.prod(game.observation_codecs[seat.agent].shape))
        one_hot = isinstance(game.observation_spaces[seat.agent], Discrete)
        self._hash = np.arange(length) if one_hot else seat.rng.integers(SIGNALS, size=length)
        self._paid, self._tried = np.zeros((2, SIGNALS, width))
        self._traits = Traits.draw(size, width, seat.rng)
        self._scores = np.zeros((*tables, width), np.float32)
        self._visited = np.zeros(tables, bool)
        self._contexts = np.zeros(tables[:3], np.int64)
        self._turns, self._current = np.zeros((2, size), np.int64)
        self._form = np.zeros(size)
        self._earnings = np.zeros((size, STRATEGIES))
        self._played = np.zeros((size, len(self._starts)), np.int64)
        self._proposed = np.zeros((size, STRATEGIES, len(self._starts)), np.int64)

    def reset(self, rows: np.ndarray) -> None:
        rng, drawn = self.seat.rng, Traits.draw(len(rows), self._width, self.seat.rng)
        for name, values in vars(drawn).items():
            getattr(self._traits, name)[rows] = values
        for record in (self._scores, self._visited, self._contexts, self._earnings):
            record[rows] = 0
        self._turns[rows] = self._current[rows] = self._form[rows] = 0
        # A fixed table has one order, the first. Its scale runs from a slight bias to a sure rule.
        copies, strategies = np.nonzero(drawn.kind <= CYCLE)
        scale = rng.choice([0.5, 1.5, 4, 100], (len(copies), 1, 1))
        table = scale * rng.standard_normal((len(copies), self._slots, self._width))
        self._scores[rows[copies], strategies, 0] = table

    def act(self, turn: Turn) -> np.ndarray:
        rows, rng, traits = turn.rows, self.seat.rng, self._traits
        numbers = turn.observations.reshape(len(rows), -1) @ self._hash
        signals = np.rint(numbers).astype(np.int64) % SIGNALS
        later = self._turns[rows] > 0
        self._learn(rows[later], signals[later], turn.rewards[later])
        self._proposed[rows] = proposed = self._propose(rows, turn.legal)
        switches = (traits.choice[rows] == AT_RANDOM) & (
            rng.random(len(rows)) < traits.switching[rows]
        )
        self._current[rows[switches]] = rng.integers(STRATEGIES, size=switches.sum())
        best = self._earnings[rows].argmax(axis=1)
        current = np.where(traits.choice[rows] == BY_EARNINGS, best, self._current[rows])
        erratic = rng.random(len(rows)) < traits.noise[rows]
        erratic |= self._form[rows] < -traits.patience[rows]
        anything = self._best(rng.random(turn.legal.shape), turn.legal)
        actions = np.where(erratic[:, None], anything, proposed[np.arange(len(rows)), current])
        self._played[rows] = actions
        self._turns[rows] += 1
        return actions.reshape(len(rows), *self._codec.shape)

    def overrule(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self._played[rows] = actions.reshape(len(rows), -1)

    def _learn(self, rows: np.ndarray, signals: np.ndarray, rewards: np.ndarray) -> None:
        """Tally the last turn under each strategy's contexts, and move those on."""
        traits, options = self._traits, self._played[rows] + self._starts
        np.add.at(self._paid, (signals[:, None], options), rewards[:, None])
        np.add.at(self._tried, (signals[:, None], options), 1)
        payoffs = self._paid[signals] / np.maximum(self._tried[signals], 1)
        played = np.zeros_like(payoffs)
        np.put_along_axis(played, options, 1, axis=1)

        copies, strategies = np.nonzero(traits.kind[rows] >= RESPONDER)
        who = rows[copies], strategies
        news = np.where((traits.kind[who] == RESPONDER)[:, None], payoffs[copies], played[copies])
        cells, scores = self._cells(rows)[copies, strategies], self._scores.reshape(-1, self._width)
        scores[cells] = scores.take(cells, 0) * traits.fading[who][:, None, None] + news[:, None]
        self._visited.ravel()[cells] = True

        proposed = self._proposed[rows] + self._starts
        earned = np.take_along_axis(payoffs[:, None], proposed, axis=2).sum(axis=2)
        self._earnings[rows] = self._earnings[rows] * (1 - traits.switching[rows, None]) + earned
        self._form[rows] = 0.98 * self._form[rows] + rewards

        facts = np.stack([options.sum(axis=1), 7 * signals, 53 * np.sign(rewards).astype(int)], 1)
        event = (traits.attends[rows] * facts[:, None]).sum(axis=2, keepdims=True)
        self._contexts[rows, :, 1:] = (self._contexts[rows, :, :-1] * 97 + event + 1) % self._slots

    def _propose(self, rows: np.ndarray, legal: np.ndarray) -> np.ndarray:
        """Each strategy's action, [K, strategies, parts]."""
        kind, order = self._traits.kind[rows, :, None], self._traits.order[rows, :, None]
        cells, fixed = self._cells(rows), kind <= CYCLE
        # A tally backs off to the longest context that has come up before.
        orders = np.arange(MAX_ORDER + 1)
        longest = ((self._visited.take(cells) & (orders <= order)) * orders).max(2, keepdims=True)
        habit = np.take_along_axis(self._contexts[rows], order.clip(max=MAX_ORDER), axis=2)
        time = self._turns[rows, None, None] % order.clip(1, self._slots)
        slot = np.where(kind == CYCLE, time, habit)
        cell = np.where(fixed, cells[..., :1] + slot, np.take_along_axis(cells, longest, axis=2))
        stored = self._scores.reshape(-1, self._width).take(cell[..., 0], axis=0)
        # Gumbel noise samples from a fixed table's softmax, and only breaks a tally's ties.
        scores = stored + np.where(fixed, 1, 1e-3) * self.seat.rng.gumbel(size=stored.shape)
        shifted = (np.arange(self._width) - self._traits.shift[rows, :, None]) % self._width
        return self._best(np.take_along_axis(scores, shifted, axis=2), legal[:, None])

    def _cells(self, rows: np.ndarray) -> np.ndarray:
        """Where the present contexts are among all the tables' slots, [K, strategies, orders]."""
        tables = np.arange(STRATEGIES * (MAX_ORDER + 1)).reshape(STRATEGIES, -1)
        return (rows[:, None, None] * tables.size + tables) * self._slots + self._contexts[rows]

    def _best(self, scores: np.ndarray, legal: np.ndarray) -> np.ndarray:
        parts = np.split(np.where(legal, scores, -np.inf), self._starts[1:], axis=-1)
        return np.stack([part.argmax(axis=-1) for part in parts], axis=-1)
