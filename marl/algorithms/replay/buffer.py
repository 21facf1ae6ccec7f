"""A ring of rows, from which sequences of moves are drawn."""

from collections.abc import Mapping

import numpy as np

from marl.algorithms.replay.group import Layout
from marl.rollouts.rollout import Columns


class ReplayBuffer:
    """One group's past moves, of which the oldest go first.

    An outcome is newer than its move, so it is never lost before it.

    Attributes:
        columns: [capacity, ...] each, as `rows_of` gives them.
        moves: How many of the rows hold a move.
        written: How many rows it has been given, those that are gone included.
    """

    def __init__(self, layout: Layout, capacity: int) -> None:
        # The system hands over zeroed memory only as it is written to.
        self.columns = {
            key: np.zeros((capacity, *shape), dtype) for key, (shape, dtype) in layout.items()
        }
        self.capacity, self.moves = capacity, 0
        self.written = 0
        self._starts = np.zeros(0, int)

    def add(self, rows: Mapping[str, np.ndarray]) -> None:
        count = min(len(rows["moved"]), self.capacity)
        places = (self.written + np.arange(count)) % self.capacity
        for key, column in self.columns.items():
            column[places] = rows[key][len(rows[key]) - count :]
        self.written += count
        self.moves = int(np.count_nonzero(self.columns["moved"][: self.written]))
        self._starts = np.flatnonzero(self.columns["starts"][: self.written])

    def __bool__(self) -> bool:
        return len(self._starts) > 0

    def draw(
        self, moves: int, length: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """M sequences of up to `length` moves, which on average hold `moves` moves in all.

        Every move is as likely to be drawn as any other.

        Returns:
            The rows [L + 1, M], each followed by its outcome, and which of the first L are moves.
            After its end, a sequence repeats its last row.
        """
        count = max(1, round(moves * len(self._starts) / self.moves))
        rows = [self._starts[rng.integers(len(self._starts), size=count)]]
        real = [np.ones(len(rows[0]), bool)]
        while True:
            ahead = self.columns["ahead"][rows[-1]]
            rows.append((rows[-1] + ahead) % self.capacity)
            more = (ahead > 0) & self.columns["moved"][rows[-1]]
            if len(real) == length or not more.any():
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
