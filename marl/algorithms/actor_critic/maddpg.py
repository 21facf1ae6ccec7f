"""MADDPG (Lowe et al. 2017): deterministic actors, or Gumbel-softmax ones for discrete actions."""

from torch import Tensor

from marl.algorithms.actor_critic.gumbel import gumbel_sample
from marl.algorithms.actor_critic.learner import ActorCriticLearner, Choice
from marl.algorithms.actor_critic.settings import MADDPGSettings
from marl.algorithms.learner import linear
from marl.algorithms.replay.batch import ReplayBatch
from marl.models.distributions import mask


class MADDPGLearner(ActorCriticLearner):
    """MADDPG, with a target network for each actor.

    Continuous actions are explored by added noise, and discrete ones by being sampled.
    """

    settings: MADDPGSettings
    critics_per_team = 1

    def prepare(self) -> None:
        super().prepare()
        self.targets = {
            name: self.target_of(f"policy/{name}", policy) for name, policy in self.policies.items()
        }

    def exploration(self, progress: float) -> float:
        if all(policy.policy_spec.choices for policy in self.policies.values()):
            return 0.0
        settings = self.settings
        passed = progress / settings.exploration_fraction
        return linear(settings.noise_start, settings.noise_end, passed)

    def choose(self, name: str, outputs: Tensor, legal: Tensor | None) -> Choice:
        cost = self.settings.saturation_penalty * outputs.square().mean(1)
        return self._actions(name, outputs, legal), cost

    def choose_next(self, name: str, batch: ReplayBatch) -> Choice:
        outputs = batch.next_outputs(name, self.targets[name])
        return self._actions(name, outputs, batch.next_legal(name)), outputs.new_zeros(len(outputs))

    def _actions(self, name: str, outputs: Tensor, legal: Tensor | None) -> Tensor:
        if choices := self.policies[name].policy_spec.choices:
            return gumbel_sample(mask(outputs, legal), choices, self.rng)
        return outputs.tanh()
