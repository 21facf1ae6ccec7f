"""The latest moves of one policy, from which its minibatches are drawn."""

from collections.abc import Mapping

import numpy as np

Columns = dict[str, np.ndarray]


class Window:
    """A ring of up to `size` moves, as columns."""

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0
        self._columns: Columns = {}

    def __len__(self) -> int:
        return min(self._added, self._size)

    def __getstate__(self) -> None:
        # In every iteration marl pickles a learner's attributes, to see which have changed.
        raise TypeError("a window is saved as the learner's replay state")

    def add(self, moves: Mapping[str, np.ndarray]) -> None:
        count = min(len(moves["value"]), self._size)
        places = (self._added + np.arange(count)) % self._size
        for name, column in moves.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self._size, *column.shape[1:]), column.dtype)
            self._columns[name][places] = column[len(column) - count :]
        self._added += count

    def take(self, places: np.ndarray) -> Columns:
        return {name: column.take(places, axis=0) for name, column in self._columns.items()}

    def oldest_first(self) -> Columns:
        return self.take(np.arange(self._added - len(self), self._added) % self._size)
