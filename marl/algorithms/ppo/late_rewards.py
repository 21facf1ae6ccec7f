"""Refuses a change of the rewards that comes after the advantages were computed from them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from marl.algorithms.ppo.batch import TrainBatch
from marl.errors import UserError

FIX = "Return the new rewards from the method rewards(self, name, rollout)."


@contextmanager
def refused(batch: TrainBatch) -> Iterator[None]:
    """Around `prepare_batch`."""
    before = batch.rollout.rewards.copy()
    try:
        yield
    finally:
        # `rollout.rewards += bonus` adds it, and then raises an error that names no fix.
        if not np.array_equal(batch.rollout.rewards, before):
            raise UserError(
                f"prepare_batch changed the rewards, too late for the advantages. {FIX}"
            ) from None
    for name in batch.columns.keys() & {"reward", "rewards"}:
        if not np.array_equal(batch.columns[name].detach().cpu().numpy().ravel(), before.ravel()):
            raise UserError(
                f"prepare_batch put other rewards in a column {name!r}, which PPO never reads. "
                f"{FIX} If a loss of yours reads that column, give it another name."
            )
