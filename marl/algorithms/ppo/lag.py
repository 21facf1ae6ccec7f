"""The correction for a batch that an older policy played (Hilton et al. 2022)."""

from collections.abc import Iterator
from contextlib import contextmanager

from marl.algorithms.ppo.batch import Minibatch, TrainBatch

MOST_WEIGHT = 5.0


@contextmanager
def corrected(batch: TrainBatch, lagging: bool) -> Iterator[None]:
    """Centre the clip on the policy as it is now, and at the end weigh each advantage.

    The weight is pi_now(a | o) / pi_played(a | o), up to `MOST_WEIGHT`.
    """
    columns, played = batch.columns, batch.columns["log_prob"]
    if lagging:
        columns["log_prob"] = batch.compute(Minibatch.log_prob)
    yield
    if lagging:
        weights = (columns["log_prob"] - played).exp().clamp(max=MOST_WEIGHT)
        columns["advantage"] = columns["advantage"] * weights
