"""A ring of rows, from which sequences of moves are drawn."""

from collections.abc import Mapping

import numpy as np

from marl.algorithms.replay.group import Layout
from marl.rollouts.rollout import Columns

# The rows [L + 1, M] of M sequences, each move followed by its outcome, and which of the first L
# are moves. After its end, a sequence repeats its last row.
Sequences = tuple[np.ndarray, np.ndarray]


class ReplayBuffer:
    """One group's past moves, of which the oldest go first.

    An outcome is newer than its move, so it is never lost before it.

    Attributes:
        columns: [capacity, ...] each, as `rows_of` gives them. A sequence runs from a row that
            "starts" one to the next such row, and each move is in one sequence.
        starts: Those rows.
        moves: How many of the rows hold a move.
        written: How many rows it has been given, those that are gone included.
    """

    def __init__(self, layout: Layout, capacity: int) -> None:
        # The system hands over zeroed memory only as it is written to.
        self.columns = {
            key: np.zeros((capacity, *shape), dtype) for key, (shape, dtype) in layout.items()
        }
        self.capacity = capacity
        self.clear()

    def clear(self) -> None:
        self.starts, self.moves, self.written = np.zeros(0, int), 0, 0

    def add(self, rows: Mapping[str, np.ndarray]) -> None:
        count, moved = min(len(rows["moved"]), self.capacity), self.columns["moved"]
        numbers = self.written + np.arange(count)
        lost = numbers[numbers >= self.capacity] - self.capacity
        following = lost + self.columns["ahead"][lost % self.capacity]
        places = numbers % self.capacity
        for key, column in self.columns.items():
            column[places] = rows[key][len(rows[key]) - count :]
        self.written += count
        # What is left of a sequence that has lost its beginning is a sequence too.
        rests = following[following >= self.written - self.capacity] % self.capacity
        self.columns["starts"][rests] = moved[rests]
        self.moves = int(np.count_nonzero(moved[: self.written]))
        self.starts = np.flatnonzero(self.columns["starts"][: self.written])

    def __bool__(self) -> bool:
        return len(self.starts) > 0

    def draw(self, moves: int, rng: np.random.Generator, least: int = 1) -> Sequences:
        """At least `least` sequences, which on average hold `moves` moves in all.

        Every move is as likely to be drawn as any other.
        """
        count = max(least, round(moves * len(self.starts) / self.moves))
        return self.sequences(self.starts[rng.integers(len(self.starts), size=count)])

    def sequences(self, starts: np.ndarray) -> Sequences:
        """The sequences that start at these rows."""
        rows, real = [starts], [np.ones(len(starts), bool)]
        while True:
            ahead = self.columns["ahead"][rows[-1]] * real[-1]
            rows.append((rows[-1] + ahead) % self.capacity)
            more = (ahead > 0) & self.columns["moved"][rows[-1]] & ~self.columns["starts"][rows[-1]]
            if not more.any():
                return np.stack(rows), np.stack(real)
            real.append(more)

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """How many rows were written before each of these."""
        return self.written - 1 - (self.written - 1 - rows) % self.capacity

    def arrays(self) -> Columns:
        """The rows as they lie, without a copy, and where the oldest is."""
        oldest = self.written % self.capacity if self.written > self.capacity else 0
        rows = {key: column[: self.written] for key, column in self.columns.items()}
        return rows | {"oldest": np.array(oldest)}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Add saved rows. The buffer that they come from may have had another capacity."""
        oldest = int(arrays["oldest"])
        for part in (slice(oldest, None), slice(oldest)):
            self.add({key: arrays[key][part] for key in self.columns})
