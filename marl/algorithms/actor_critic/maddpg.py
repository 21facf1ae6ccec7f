"""MADDPG (Lowe et al. 2017): deterministic actors, which explore by added noise."""

from marl.algorithms.actor_critic.learner import ActorCriticLearner, Choice
from marl.algorithms.actor_critic.settings import MADDPGSettings
from marl.algorithms.learner import linear
from marl.algorithms.replay.batch import ReplayBatch


class MADDPGLearner(ActorCriticLearner):
    """MADDPG, with one critic for each team and a target network for each actor."""

    settings: MADDPGSettings
    critics_per_team = 1

    def prepare(self) -> None:
        super().prepare()
        self.targets = {
            name: self.target_of(f"policy/{name}", policy) for name, policy in self.policies.items()
        }

    def exploration(self, progress: float) -> float:
        settings = self.settings
        passed = progress / settings.exploration_fraction
        return linear(settings.noise_start, settings.noise_end, passed)

    def choose(self, name: str, batch: ReplayBatch) -> Choice:
        outputs = batch.outputs(name, self.policies[name])
        return outputs.tanh(), self.settings.saturation_penalty * outputs.square().mean(1)

    def choose_next(self, name: str, batch: ReplayBatch) -> Choice:
        outputs = batch.next_outputs(name, self.targets[name])
        return outputs.tanh(), outputs.new_zeros(len(outputs))
