"""The RLlib Algorithm that every marl algorithm is, whichever runner it samples with."""

import contextlib
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.utils.checkpoints import Checkpointable
from ray.tune import Trainable

from marl import host
from marl.errors import UserError, notice
from marl.models.weights import Arrays, Weights
from marl.players.seating import Assignment, Seating
from marl.players.trained import Trained
from marl.rllib import compat, launch, ray_start
from marl.rllib.env_runner import EnvCall, SampleRequest
from marl.rllib.evaluation import Evaluation, Matches, runners_for
from marl.rllib.lost_learners import LearnerWatch, learners_alive
from marl.rllib.remote_calls import stop_runners
from marl.rllib.results import Diverged, Iteration, env_runner_results, episode_metrics, module_id
from marl.rollouts.episode_runner import EvaluationRequest
from marl.rollouts.episodes import concatenate
from marl.run_spec import RunSpec


@contextlib.contextmanager
def _library_call() -> Iterator[None]:
    with host.restored(), compat.processes_optional(), learners_alive():
        compat.silence()
        yield


class MarlAlgorithm(Algorithm):
    """An RLlib Algorithm for one RunSpec. Its results have RLlib's keys, and marl's under "marl".

    A subclass gives the methods that raise NotImplementedError here.

    Attributes:
        env_steps: The env steps that it has learned from, over all its lives.
        module_ids: RLlib's name for each policy.
        opponents: Who is seated from the next episodes on, besides the frozen players.
        evaluated: Whom to evaluate in the learning seats. None is the latest weights.
        partners: Whom evaluation seats beside the learner, for the score.
        env_calls: The arguments of the last `call_envs` of each method, in their order.
        last_evaluated: Who played the last evaluation, which may have begun iterations ago.
        needs_ray: Ray has to run even if no part is remote.
    """

    needs_ray = False

    @host.restored()
    def __init__(self, config: Any, **kwargs: Any) -> None:
        ray_start.prepare()
        # Tune and RLlib's checkpoints give the config as a dict.
        if isinstance(config, dict):
            default = self.get_default_config()
            config = (default.from_state if "class" in config else default.update_from_dict)(config)
            config.algo_class = type(self)
        config = launch.with_changes_applied(config)
        self.run_spec: RunSpec = config.run_spec
        self.module_ids = {name: module_id(i) for i, name in enumerate(self.run_spec.policy_specs)}
        self.env_steps = self._episodes_ended = 0
        self._recent = concatenate([], len(self.run_spec.game.spec.agents))
        self._progress: float | None = None
        self.opponents: Seating = ()
        self.evaluated: Seating | None = None
        self.partners: list[Trained] = []
        self.last_evaluated: Seating = ()
        self.env_calls: dict[str, tuple[Any, Any]] = {}
        self._started: tuple[Evaluation, int] | None = None
        self._learner_watch: LearnerWatch | None = None
        self._episode_runners = runners_for(self.run_spec)
        launch.start_ray_if_needed(config)
        with compat.processes_optional(), compat.learners_on_loopback():
            super().__init__(config, **kwargs)

    def _setup_logdir(self) -> None:
        """Outside Tune, a Trainable would make an empty folder in the home folder."""
        if self._storage:
            super()._setup_logdir()
        else:
            self._logdir = tempfile.gettempdir()

    def setup(self, config: Any) -> None:
        super().setup(config)
        if learners := compat.remote_learners(self.learner_group):
            patience = self.run_spec.config.resources.learner_timeout_seconds
            self._learner_watch = LearnerWatch(learners, patience)
        if warm := self.config.players.warm_start:
            self.load_policies(warm)

    # Training

    def set_progress(self, fraction: float) -> None:
        """Where the schedules stand, from 0 to 1. Until it is set, they follow stop.env_steps."""
        self._progress = fraction

    def call_envs(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of every training copy of the game, and of any that replaces one."""
        answers = self._call_envs(methodcaller("call", name, *args, **kwargs))
        self.env_calls.pop(name, None)
        self.env_calls[name] = args, kwargs
        return [answer for runner in answers for answer in runner]

    @_library_call()
    def step(self) -> dict[str, Any]:
        result, iteration = self._iterate(super().step)
        if not all(map(math.isfinite, iteration.metrics.values())):
            raise Diverged(
                f"Learning diverged at {self.env_steps - iteration.env_steps:,} env steps: a loss "
                "is NaN or infinite. Lower algorithm.lr, or scale the game's rewards. "
                "Earlier checkpoints are whole."
            )
        spec, episodes = self.run_spec.game.spec, iteration.episodes
        self._episodes_ended += len(episodes)
        recent = concatenate([self._recent, episodes], len(spec.agents))
        window = max(len(episodes), self.config.metrics_num_episodes_for_smoothing)
        self._recent = recent.take(np.arange(len(recent))[-window:])
        result["env_runners"] = result.get("env_runners", {}) | {
            **env_runner_results(self.run_spec, self._recent),
            "num_episodes": len(episodes),
            "num_episodes_lifetime": self._episodes_ended,
            "num_env_steps_sampled": iteration.env_steps,
            "num_env_steps_sampled_lifetime": self.env_steps,
        }
        result["num_env_steps_sampled_lifetime"] = self.env_steps
        learned = {f"learner/{name}": value for name, value in iteration.metrics.items()}
        result["marl"] = episode_metrics(spec, episodes) | learned
        if self.config.keep_per_episode_custom_metrics:
            result["episodes"] = episodes
        return result

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Algorithm's own deep-copies the frozen config in every iteration, for milliseconds."""
        filled = Trainable.get_auto_filled_metrics(self, *args, **kwargs)
        return filled | {"config": dict(self._config_as_dict)}

    @cached_property
    def _config_as_dict(self) -> dict[str, Any]:
        return self.config.to_dict()

    # Evaluation

    def evaluation_request(self) -> EvaluationRequest:
        """The episodes in which an evaluation would now have the learners play together."""
        return Matches(self.config, next(iter(self._episode_runners)), self._learners()).requests[0]

    def start_evaluation(self) -> None:
        """Have the evaluation runners start on the present weights. `evaluate` gives the result."""
        self._started = self._new_evaluation(), self.env_steps

    def evaluation_done(self) -> bool:
        """Whether an evaluation was started, and the evaluation runners have finished it."""
        return self._started is not None and self._started[0].done()

    @_library_call()
    def evaluate(self, parallel_train_future: Any = None) -> dict[str, Any]:
        if self.config.custom_evaluation_function:
            return super().evaluate(parallel_train_future)
        self._call_back("on_evaluate_start")
        started, self._started = self._started, None
        evaluation = started[0] if started else self._new_evaluation()
        result, self.last_evaluated = evaluation.result(), evaluation.together
        if started:
            result["marl"]["evaluation/env_steps"] = started[1]
        self._call_back("on_evaluate_end", evaluation_metrics=result)
        return result

    # Weights and state

    def policies(self) -> dict[str, Weights]:
        """A copy of each learning policy, by its name."""
        arrays = self.get_weights()
        return {
            name: Weights(policy_spec, arrays[self.module_ids[name]])
            for name, policy_spec in self.run_spec.policy_specs.items()
        }

    def load_policies(self, weights: Mapping[str, Arrays]) -> None:
        """Replace some policies' weights, and start their optimisation afresh."""
        raise NotImplementedError

    def training_state(self, replay: bool) -> dict[str, Arrays]:
        """A copy of what resuming needs besides the weights: "training", and perhaps "replay"."""
        raise NotImplementedError

    def load_training_state(self, state: Mapping[str, Arrays], env_steps: int) -> None:
        """Restore that, after `load_policies`. With an empty state, only the count is set."""
        raise NotImplementedError

    @learners_alive()
    def get_weights(self, policies: list[str] | None = None) -> dict[str, Arrays]:
        return super().get_weights(policies)

    def set_weights(self, weights: Mapping[str, Arrays]) -> None:
        names = {module: name for name, module in self.module_ids.items()}
        self.load_policies({names[module]: arrays for module, arrays in weights.items()})

    def get_module(self, *args: Any, **kwargs: Any) -> Any:
        self.env_runner.module.set_state(self.get_weights())
        return super().get_module(*args, **kwargs)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {
            "weights": self.get_weights(),
            "learner": self.training_state(self.run_spec.config.checkpoints.replay),
            "env_steps": self.env_steps,
            "episodes": (self._episodes_ended, self._recent),
            "metrics_logger": self.metrics.get_state(),
            "training_iteration": self.training_iteration,
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.set_weights(state["weights"])
        self.load_training_state(state["learner"], state["env_steps"])
        self._episodes_ended, self._recent = state["episodes"]
        self.metrics.set_state(state["metrics_logger"])
        self._iteration = state["training_iteration"]

    def get_checkpointable_components(self) -> list[Any]:
        return []

    def save_to_path(self, path: Any = None, **options: Any) -> str:
        return super().save_to_path(path and _absolute(path, options), **options)

    def restore_from_path(self, path: Any, **options: Any) -> None:
        # Algorithm's own adds only a broadcast to the runners.
        Checkpointable.restore_from_path(self, _absolute(path, options), **options)

    @classmethod
    def from_checkpoint(cls, path: Any, filesystem: Any = None, **options: Any) -> Any:
        local = isinstance(path, str | os.PathLike)
        path = _absolute(path, {"filesystem": filesystem}) if local else path
        return super().from_checkpoint(path, filesystem, **options)

    @_library_call()
    def cleanup(self) -> None:
        for group in (self.env_runner_group, self.eval_env_runner_group):
            if group is not None and ray.is_initialized():
                stop_runners(group)
        for runner in self._episode_runners.values():
            runner.close()
        if self._learner_watch is not None:
            self._learner_watch.stop()
        super().cleanup()

    # For subclasses

    @classmethod
    def changes(cls, config: Any) -> tuple[int | None, dict[str, Any]]:
        """The seed and the keys under `algorithm` that were set through RLlib's methods."""
        raise NotImplementedError

    @classmethod
    def follow_run_spec(cls, config: Any) -> None:
        """Bring the parts of a config that depend on its RunSpec up to date."""
        raise NotImplementedError

    def _iterate(self, step: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], Iteration]:
        """Run RLlib's `step`, count its env steps, and give its result and what it did."""
        raise NotImplementedError

    def _call_envs(self, call: EnvCall) -> list[list[Any]]:
        raise NotImplementedError

    def _request(self) -> SampleRequest:
        seating = [*self.config.players.frozen, *self.opponents]
        calls = [methodcaller("call", name, *a, **k) for name, (a, k) in self.env_calls.items()]
        return SampleRequest(self.get_weights(), seating, self.env_steps, calls)

    def _schedule(self) -> float:
        if self._progress is not None:
            return self._progress
        limit = self.run_spec.config.stop.env_steps or math.inf
        if self.env_steps >= limit:
            notice(
                f"Training has passed stop.env_steps={limit:,}, where any schedule of the learning "
                "rate or of exploration ends. Give the length that you will train for."
            )
        return min(self.env_steps / limit, 1.0)

    @learners_alive()
    def _on_learners(self, work: Callable[[Any], Any]) -> Any:
        """Do the same on every learner, and return the first one's result."""
        results = list(self.learner_group.foreach_learner(work))
        for result in results:
            if not result.ok:
                raise result.get()
        return results[0].get()

    def _learners(self) -> Seating:
        if self.evaluated is not None:
            return self.evaluated
        latest, teams = Trained("the learner", self.policies()), self.run_spec.teams
        return [[Assignment(dict.fromkeys(agents, latest))] for agents in teams.values()]

    def _new_evaluation(self) -> Evaluation:
        config, group = self.config, self.eval_env_runner_group
        if config.evaluation_duration_unit != "episodes" or config.evaluation_duration == "auto":
            raise UserError("marl evaluates whole episodes. Give evaluation_duration as a count.")
        return Evaluation(config, self._learners(), self._episode_runners, group, self.partners)

    def _call_back(self, event: str, **kwargs: Any) -> None:
        functions = getattr(self.config, f"callbacks_{event}")
        kwargs |= {"algorithm": self, "metrics_logger": self.metrics}
        make_callback(event, self.callbacks, functions, kwargs=kwargs)


def _absolute(path: Any, options: Mapping[str, Any]) -> str:
    """RLlib takes a relative path for a broken URI."""
    path = os.fspath(path)
    remote = "://" in path or options.get("filesystem")
    return path if remote else os.path.abspath(os.path.expanduser(path))
