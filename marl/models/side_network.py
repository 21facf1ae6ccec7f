"""A further network on a policy's observations, for a learning rule that needs one."""

import numpy as np
from torch import Tensor, nn

from marl.models.bodies import encoder_for
from marl.models.encoders import orthogonal
from marl.models.policy import Policy


class SideNetwork(nn.Module):
    """A new encoder of the run's model, and a linear layer. It has no memory.

    It reads raw observations [T, B, n, ...] as `policy` does, with that policy's running
    statistics, and gives a tensor [T, B, n, outputs].
    """

    def __init__(self, policy: Policy, outputs: int) -> None:
        super().__init__()
        spec = policy.policy_spec
        self.encoder = encoder_for(*spec.model.load(), spec.observation)
        self.head = orthogonal(nn.Linear(self.encoder.size, outputs), gain=1)
        # In a tuple, the policy's parameters do not become this network's.
        self._policy = (policy,)

    def forward(self, observations: np.ndarray) -> Tensor:
        (policy,) = self._policy
        shape = policy.policy_spec.observation.shape
        inputs = policy.tensors({"observation": observations.reshape(-1, *shape)})
        outputs = self.head(self.encoder(policy.floats(policy.normalize(inputs), "observation")))
        return outputs.reshape(*observations.shape[: -len(shape)], -1)
