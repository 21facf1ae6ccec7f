"""Keeps the value that RLlib's APPO bootstraps from, where a fragment or a time limit ends."""

from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core.columns import Columns

# As the log-probability with which an action was played, this gives it an importance weight of 0.
WEIGHTLESS = np.float32(1e4)


class KeepBootstrap(ConnectorV2):
    """A piece for the learner's pipeline, which gives no weight to each fragment's added step.

    RLlib adds that step to hold the last observation, with a reward and a discount of 0. V-trace
    takes it for a real one and corrects its value to 0, as if the agent had been terminated.
    """

    def __call__(self, *, batch: Any, episodes: Any, **kwargs: Any) -> Any:
        for episode in self.single_agent_episode_iterator(episodes, agents_that_stepped_only=False):
            episode.set_extra_model_outputs(
                key=Columns.ACTION_LOGP, new_data=WEIGHTLESS, at_indices=-1
            )
        return batch
