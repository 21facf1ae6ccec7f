"""PQN-VDN (Gallici et al. 2025): Q-learning from the latest batch, with no target network."""

from collections.abc import Iterator, Mapping, Sequence

from torch import Tensor

from marl.algorithms.q_learning.learner import VDNLearner
from marl.algorithms.q_learning.settings import PQNSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.learner import Network
from marl.models.weights import Arrays
from marl.rollouts.rollout import Rollout


class PQNLearner(VDNLearner):
    """VDN that keeps each iteration's moves only for some epochs, as PPO does.

    Many copies of the game do the work of a replay buffer, and layer normalisation that of a target
    network. Each epoch starts by computing the lambda-returns anew.
    """

    settings: PQNSettings  # type: ignore[assignment]

    def target_of(self, name: str, network: Network) -> Network:
        return network

    def batches(self, names: Sequence[str]) -> Iterator[dict[str, ReplayBatch]]:
        played = {name: self.buffers[name].sequences(self.buffers[name].starts) for name in names}
        for _ in range(self.settings.epochs):
            yield from self.round(played, self.settings.minibatches)

    def steps_in_batch(self) -> int:
        return self.run_spec.sampling.batch_env_steps // self.settings.minibatches

    def replay_state(self) -> Arrays:
        return {}

    def load_replay_state(self, state: Arrays) -> None:
        return

    def _descend(self, optimizer: str, lr: float) -> Tensor:
        """First move all of a policy's values together, by half of their team's mean error.

        Otherwise only the actions that are taken follow a falling level, and so look the worst.
        """
        if (policy := self.policies.get(optimizer.removesuffix("/q"))) is not None:
            team = max(len(group.agents) for group in self.groups.values())
            if (bias := policy.action_head.bias).grad is not None:
                error = bias.grad.sum() / (2 * len(policy.policy_spec.agents))
                bias.data -= (error / 2).clamp(-0.1, 0.1) / team
        return super()._descend(optimizer, lr)

    def _remember(self, rollouts: Mapping[str, Rollout]) -> None:
        for sequencer in self._sequencers.values():
            sequencer.clear()
        super()._remember(rollouts)
