"""From a RunSpec to the RLlib AlgorithmConfig that trains it. Importing this loads no Ray."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marl.algorithms.plugin import plugin_of
from marl.models.weights import Arrays
from marl.players.seating import Seating
from marl.rllib import compat, ray_start
from marl.run_spec import RunSpec


@dataclass(frozen=True, repr=False)
class Players:
    """A run's frozen players, its evaluation's rivals, its first weights and its tasks' players."""

    frozen: Seating = ()
    rivals: Seating = ()
    warm_start: Mapping[str, Arrays] = field(default_factory=dict)
    tasks: Mapping[str, Seating] = field(default_factory=dict)

    def __deepcopy__(self, memo: Any) -> "Players":
        # RLlib copies its config many times, and nothing here changes.
        return self


def algorithm_config(run_spec: RunSpec, players: Players | None = None) -> Any:
    """An AlgorithmConfig whose `build_algo()` gives a `MarlAlgorithm`."""
    ray_start.prepare()
    compat.import_rllib()
    from marl.rllib.batched_algorithm import BatchedConfig
    from marl.rllib.env_runner import EvaluationRunner

    if make := plugin_of(run_spec).rllib:
        from marl.rllib.stock.algorithm import stock_config

        config = stock_config(make(run_spec), run_spec)
    else:
        config = BatchedConfig()
    resources = run_spec.config.resources
    config.run_spec = run_spec
    config.players = players or Players()
    config.algo_class.follow_run_spec(config)
    config.env_runners(num_env_runners=resources.remote_runners, create_local_env_runner=True)
    config.fault_tolerance(restart_failed_env_runners=True, env_runner_health_probe_timeout_s=1)
    config.learners(
        num_learners=resources.learners,
        num_gpus_per_learner=resources.gpus / max(1, resources.learners),
    )
    config.evaluation(
        evaluation_num_env_runners=resources.evaluation_runners,
        evaluation_config={"env_runner_cls": EvaluationRunner},
    )
    if run_spec.config.evaluation.episodes:
        config.evaluation(evaluation_duration=run_spec.config.evaluation.episodes)
    return config.debugging(log_sys_usage=False, log_level=None)
