"""The RLlib Learner that hosts a `marl.Learner`: RLlib places it, and the core does the rest."""

from typing import Any

from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from torch import Tensor

from marl.algorithms.assembly import make_learner
from marl.rllib.module import policies_in


class HostLearner(TorchLearner):
    def configure_optimizers(self) -> None:
        run_spec = self.config.run_spec
        self.core = make_learner(run_spec, policies_in(self.module, run_spec), self._learner_index)

    def update(
        self, *, training_data: Any, env_steps: int, progress: float, **kwargs: Any
    ) -> dict[str, float]:
        return self.core.update(training_data.batch, env_steps, progress)

    def compute_loss_for_module(self, **kwargs: Any) -> Tensor:
        raise NotImplementedError("Only RLlib's own update asks for this")

    def _make_modules_ddp_if_necessary(self) -> None:
        """`FlatAdam` sums the gradients over the learners, in one call, so nothing is wrapped."""
