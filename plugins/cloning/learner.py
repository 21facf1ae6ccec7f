"""The loss of behaviour cloning, in the place of PPO's."""

from torch import Tensor

from marl import ActorOutput, Minibatch, PPOLearner, PPOSettings

SHARED_WITH_PPO = ("minibatches", "sequence_length", "lr", "gamma")


class CloningLearner(PPOLearner):
    """Minimises -log pi(a | o) of the recorded moves (Pomerleau 1991).

    PPO's critic is trained beside it, so that a run that starts from the clone has values too.
    """

    def prepare(self) -> None:
        shared = {name: getattr(self.settings, name) for name in SHARED_WITH_PPO}
        self.settings = PPOSettings(epochs=1, **shared)
        super().prepare()

    def actor_loss(self, batch: Minibatch, output: ActorOutput) -> dict[str, Tensor]:
        actions = batch["action"]
        if not batch.policy.policy_spec.continuous_size:
            batch.log("accuracy", (output.distribution.mode() == actions).all(1).float())
        log_prob = output.distribution.log_prob(actions)
        return {"cloning_loss": -log_prob}
