"""Cuts the moves into sequences as they enter a buffer, whatever iterations they were played in."""

import numpy as np

from marl.algorithms.replay.buffer import ReplayBuffer
from marl.rollouts.rollout import Columns


class Sequencer:
    """Adds rows to a buffer. A sequence ends with its episode, or after `length` moves."""

    def __init__(self, buffer: ReplayBuffer, length: int) -> None:
        self._buffer, self._length = buffer, length
        self.clear()

    def clear(self) -> None:
        """Empty the buffer."""
        self._buffer.clear()
        # The copies that are in mid-episode, the number of each one's last move, and its age.
        self._open = (np.zeros(0, int),) * 3

    def add(self, rows: Columns) -> None:
        """`rows` are an iteration's, from `rows_of`."""
        # How many moves of its sequence come before each one.
        ages = np.zeros(len(rows["moved"]), int)
        if self._length > 1:
            ahead, copy = rows["ahead"], rows["copy"]
            resumed, earlier = self._join(rows)
            ages[resumed] = (earlier + 1) % self._length
            linked = np.flatnonzero(ahead)
            outcomes = linked + ahead[linked]
            front = np.setdiff1d(linked, outcomes, assume_unique=True)
            while len(front):
                following = front + ahead[front]
                ages[following] = (ages[front] + 1) % self._length
                front = following[ahead[following] > 0]
            last = linked[~rows["moved"][outcomes] & (copy[outcomes] >= 0)]
            self._open = copy[last], self._buffer.written + last, ages[last]
        self._buffer.add(rows | {"starts": rows["moved"] & (ages == 0)})

    def _join(self, rows: Columns) -> tuple[np.ndarray, np.ndarray]:
        """Make each copy's first new move the outcome of its last old one.

        Gives those new rows, and the old moves' ages.
        """
        buffer, (copies, numbers, ages) = self._buffer, self._open
        _, old, heads = np.intersect1d(copies, rows["copy"], return_indices=True)
        tails = numbers[old] % buffer.capacity
        outcomes = (tails + buffer.columns["ahead"][tails]) % buffer.capacity
        # A runner that was lost or added starts new games, which show something else.
        same = rows["moved"][heads]
        for key, column in buffer.columns.items():
            if key.endswith(("/observation", "/memory")):
                same &= (column[outcomes] == rows[key][heads]).all(tuple(range(1, column.ndim)))
        buffer.columns["ahead"][tails[same]] = (buffer.written + heads - numbers[old])[same]
        return heads[same], ages[old][same]
