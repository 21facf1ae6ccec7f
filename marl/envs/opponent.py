"""The contract of a `marl.opponents` entry point, and of whatever else fills a seat."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from marl.envs.spec import GameSpec


@dataclass(frozen=True)
class Seat:
    """One agent's place in `size` copies of a game. All its randomness comes from `rng`."""

    game: GameSpec
    agent: str
    size: int
    rng: np.random.Generator


@dataclass(frozen=True)
class Turn:
    """What a seat sees, in the K copies where it must move now.

    Attributes:
        rows: [K] indices of those copies.
        observations: [K, *shape], encoded as in `BatchedEnv` (Discrete is one-hot).
        rewards: [K] raw reward since its last move, or 0 before its first.
        legal: Bool [K, number of discrete options].
        history: In a game of perfect information, [K, T]: everyone's moves so far, and then -1.
    """

    rows: np.ndarray
    observations: np.ndarray
    rewards: np.ndarray
    legal: np.ndarray
    history: np.ndarray | None = None


class Opponent(ABC):
    """Plays one seat in many copies of a game, and does not learn.

    The entry point is a subclass. Keyword arguments of its constructor are its options:
    `players.SEAT={who:NAME,OPTION:VALUE}`. It raises `UserError` there for a game or an option that
    it cannot play.
    """

    def __init__(self, seat: Seat) -> None:
        self.seat = seat

    def reset(self, rows: np.ndarray) -> None:
        """New episodes start in these copies. Called before their first move too."""
        return

    @abstractmethod
    def act(self, turn: Turn) -> np.ndarray:
        """One legal action for each of `turn.rows`, as `BatchedEnv.step` takes them."""

    def overrule(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """As a teacher: the student played these actions, in place of those from `act`."""
        return

    def probabilities(self, turn: Turn) -> np.ndarray | None:
        """[K, actions]: its exact strategy, if that depends on the observation alone."""
        return None

    def expectation(self) -> np.ndarray | None:
        """[size, actions]: how likely it thought each move of its rival, when it last acted."""
        return None


class RandomPlayer(Opponent):
    """Uniform over the legal actions, or within the bounds of a Box."""

    def act(self, turn: Turn) -> np.ndarray:
        codec, rng = self.seat.game.action_codecs[self.seat.agent], self.seat.rng
        parts: list[np.ndarray] = []
        if codec.choices:
            draws = np.where(turn.legal, rng.random(turn.legal.shape), -1)
            pieces = np.split(draws, np.cumsum(codec.choices)[:-1], axis=1)
            parts += [piece.argmax(axis=1, keepdims=True) for piece in pieces]
        if codec.low.size:
            shape = (len(turn.rows), codec.low.size)
            bounded = np.isfinite(codec.low) & np.isfinite(codec.high)
            low, high = np.where(bounded, codec.low, 0), np.where(bounded, codec.high, 1)
            # Beside a single bound, draws about 0 might all be clipped to it.
            middle = np.clip(0, codec.low + 1, codec.high - 1)
            inside, free = rng.uniform(low, high, shape), middle + rng.normal(size=shape)
            numbers = np.where(bounded, inside, free).astype(np.float32)
            parts.append(numbers.clip(codec.low, codec.high))
        return np.hstack(parts, dtype=codec.dtype).reshape(len(turn.rows), *codec.shape)

    def probabilities(self, turn: Turn) -> np.ndarray | None:
        return turn.legal / turn.legal.sum(axis=1, keepdims=True)
