"""`marl.ActiveRun`: a run in training, as its callbacks see it."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marl.checkpoints.format import Contents, Policies
from marl.checkpoints.run_folder import RUNS
from marl.models.policy import Policy
from marl.players.seating import Seating
from marl.rllib.results import Metrics
from marl.rollouts.episodes import concatenate
from marl.run_spec import RunSpec
from marl.training.stop_condition import completed, due

if TYPE_CHECKING:
    from marl.evaluation.video import Clip
    from marl.rllib.algorithm import MarlAlgorithm


class ActiveRun:
    """A run in training. Every hook of a `marl.Callback` is given it.

    Attributes:
        path: The run's folder.
        config: Its settings, as in `run.config.algorithm["lr"]` or `run.config.stop.env_steps`.
        metrics: The last logged value of each metric.
        stopping: Whether this iteration is the last.
        error: In `on_end`, the exception that ends the run, if one does.
        algorithm: The RLlib `Algorithm`.

    The other attributes are for marl's own callbacks.
    """

    def __init__(
        self,
        path: Path,
        run_spec: RunSpec,
        start: Contents,
        algorithm: "MarlAlgorithm",
        callbacks: Sequence[Any],
        interrupted: threading.Event,
    ) -> None:
        self.path, self.config, self.algorithm = path, run_spec.config, algorithm
        self.metrics: Metrics = {}
        self.stopping = False
        self.error: BaseException | None = None
        self.run_spec, self.callbacks, self.interrupted = run_spec, callbacks, interrupted
        self.progress = self.previous = start.record.progress
        # What the next checkpoint holds beside the weights and the progress.
        self.record, self.members = start.record, start.members
        # This iteration's episodes, its line of the log, and the clip of its evaluation.
        self.episodes = concatenate([], len(run_spec.game.spec.agents))
        self.line: Metrics = {}
        self.clip: Clip | None = None
        self.save_requested = False
        # A sweep has given it up.
        self.abandoned = False
        # For the next iteration: weights to start from, and where the schedules stand.
        self.next_policies: Policies | None = None
        self.schedule: float | None = None
        # The env steps of the weights that are being evaluated in the background.
        self.background_evaluation: int | None = None
        self._evaluated_at = -1

    @property
    def name(self) -> str:
        """A short name for loggers: its folder's, after its parent's unless that is runs/."""
        return "/".join(part for part in self.path.resolve().parts[-2:] if part != RUNS.name)

    @property
    def env_steps(self) -> int:
        return self.progress.env_steps

    @property
    def iteration(self) -> int:
        return self.progress.iteration

    @property
    def completed(self) -> float:
        """The fraction of the run that is done, by the nearer of its limits."""
        return min(1.0, completed(self.config.stop, self.progress))

    @property
    def paused(self) -> bool:
        """Whether a run that ends now has something left to do."""
        goal, score = self.config.stop.score, self.metrics.get("evaluation/score")
        reached = goal is not None and score is not None and score >= goal
        return self.completed < 1 and not (reached or self.abandoned)

    @property
    def policies(self) -> dict[str, Policy]:
        """A copy of each learning policy as it is now, by name."""
        return {name: weights.build() for name, weights in self.algorithm.policies().items()}

    def seating(self) -> Seating:
        """Every seat as evaluation fills it now: the frozen players, and the learners."""
        return self.algorithm.evaluation_request().seating

    def call_envs(self, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method on every training copy of the game, on every runner, and list the results.

        The last call of each method is made again on the new copies of a resumed run or of a
        restarted runner. Evaluation's copies are left alone, so that its scores can be compared.
        """
        return self.algorithm.call_envs(method, *args, **kwargs)

    def stop(self) -> None:
        """End the run after this iteration, with a last evaluation and a checkpoint."""
        self.stopping = True

    def save(self) -> None:
        """Write a checkpoint once this iteration is logged."""
        self.save_requested = True

    def evaluate(self) -> None:
        """Evaluate now, unless this iteration has been evaluated, and call `on_evaluation`."""
        self.finish_evaluation()
        if self._may_evaluate() and self._evaluated_at != self.iteration:
            self._evaluated_at = self.iteration
            self._take_evaluation()

    def start_evaluation(self) -> None:
        """Evaluate on the evaluation runners, while training goes on."""
        self.finish_evaluation()
        if self._may_evaluate():
            self.algorithm.start_evaluation()
            self.background_evaluation = self.env_steps

    def finish_evaluation(self) -> None:
        """Wait for the evaluation in the background, if there is one."""
        if self.background_evaluation is not None and self._may_evaluate():
            self.background_evaluation = None
            self._take_evaluation()

    def due(self, every_env_steps: int | None, parts: int) -> bool:
        """Whether this iteration ended a period: of `every_env_steps`, or `parts` to the run."""
        return due(self.config.stop, self.previous, self.progress, every_env_steps, parts)

    def _may_evaluate(self) -> bool:
        return bool(self.config.evaluation.episodes) and not (
            self.error or self.interrupted.is_set()
        )

    def _take_evaluation(self) -> None:
        try:
            measured = self.algorithm.evaluate()["marl"]
        except BaseException as error:
            # The iteration itself is good. The loop logs and saves it, and then raises this.
            self.error, self.stopping = error, True
            return
        self.line.pop("evaluation/env_steps", None)
        self.line.update(measured)
        for callback in self.callbacks:
            callback.on_evaluation(self, self.line)
