"""What search needs of a game: its rules, on many positions at once."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from marl import Turn, UserError

# The orders in which a turned board has the flat observation's numbers, and the actions.
Symmetry = tuple[np.ndarray, np.ndarray]


class View(NamedTuple):
    """K positions as their movers see them. Where the game is `over`, the rest is arbitrary.

    Attributes:
        observations, legal: As in a `marl.Turn`.
        movers: [K]. 0 for the game's first agent, and 1 for its second.
    """

    observations: np.ndarray
    legal: np.ndarray
    movers: np.ndarray
    over: np.ndarray


class Rules(ABC):
    """A zero-sum game of two players, with turns, no chance and nothing hidden.

    A position is one row of an array, which may hold objects. It is made from what a seat is shown
    and never from the game in play, so search can know no more than its seat does.

    Attributes:
        win: If the game pays only at its end, the most that it pays. Search stops looking at a
            position once it has proved that much.
    """

    win = math.inf

    @abstractmethod
    def find(self, turn: Turn, mover: int) -> np.ndarray:
        """The positions in which `mover` is shown `turn`."""

    @abstractmethod
    def play(self, positions: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New positions after a legal move in each, and what those moves pay the first agent."""

    @abstractmethod
    def view(self, positions: np.ndarray) -> View: ...


def square_symmetries(side: int, planes: int, other_actions: int = 0) -> list[Symmetry]:
    """The turns and reflections of a board [side, side, planes] with an action for each square."""
    cells = np.arange(side * side * planes).reshape(side, side, planes)
    boards = [np.rot90(one, turns) for one in (cells, cells[::-1]) for turns in range(4)]
    others = side * side + np.arange(other_actions)
    return [(one.ravel(), np.append(one[..., 0] // planes, others)) for one in boards[1:]]


def random_moves(legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of each row's legal moves, all equally likely."""
    return (legal * (1 + rng.random(legal.shape))).argmax(axis=1)


def objects(items: list[object]) -> np.ndarray:
    """Positions that are Python objects."""
    return np.fromiter(items, object, len(items))


def moves_of(turn: Turn) -> list[list[int]]:
    """The moves so far in each of a turn's copies."""
    if turn.history is None:
        raise UserError(
            "Search follows this game by its moves, and is not told them here. Seat it with "
            "evaluate, tournament or play, and with no env.controller."
        )
    return [moves[moves >= 0].tolist() for moves in turn.history]
