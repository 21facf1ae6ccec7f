"""For games whose clock is part of the task."""

import numpy as np

from marl.envs.wrapped import WrappedBatch


class EndAtTimeLimit(WrappedBatch):
    """A batch in which every truncation is a termination, so that nothing is valued after it."""

    def _show_arrays(self) -> None:
        super()._show_arrays()
        self.terminated = self.inner.terminated | self.inner.truncated
        self.truncated = np.zeros_like(self.terminated)
