"""Trains different groups with different algorithms or settings, from the same games."""

from collections.abc import Mapping, Sequence

from marl.algorithms.learner import Learner
from marl.models.weights import Arrays
from marl.rollouts.rollout import Rollout


class PerGroupLearner:
    """Holds a learner for each algorithm in `algorithm.groups`, named after its first policy."""

    def __init__(self, parts: Sequence[Learner]) -> None:
        self.parts = {next(iter(learner.policies)): learner for learner in parts}

    def update(
        self, rollouts: Mapping[str, Rollout], env_steps: int, progress: float
    ) -> dict[str, float]:
        return {
            key if "/" in key else f"{name}/{key}": value
            for name, learner in self.parts.items()
            for key, value in learner.update(rollouts, env_steps, progress).items()
        }

    def load_weights(self, weights: Mapping[str, Arrays]) -> None:
        for learner in self.parts.values():
            learner.load_weights({k: one for k, one in weights.items() if k in learner.policies})

    def training_state(self) -> Arrays:
        return self._joined([learner.training_state() for learner in self.parts.values()])

    def replay_state(self) -> Arrays:
        return self._joined([learner.replay_state() for learner in self.parts.values()])

    def load_training_state(self, state: Arrays) -> None:
        for learner, own in zip(self.parts.values(), self._split(state), strict=True):
            learner.load_training_state(own)

    def load_replay_state(self, state: Arrays) -> None:
        for learner, own in zip(self.parts.values(), self._split(state), strict=True):
            learner.load_replay_state(own)

    def _joined(self, states: list[Arrays]) -> Arrays:
        return {f"{i}/{key}": one for i, state in enumerate(states) for key, one in state.items()}

    def _split(self, state: Arrays) -> list[Arrays]:
        states: list[Arrays] = [{} for _ in self.parts]
        for key, array in state.items():
            index, _, name = key.partition("/")
            states[int(index)][name] = array
        return states
