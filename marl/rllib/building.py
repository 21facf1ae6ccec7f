"""From a RunSpec to the RLlib AlgorithmConfig that trains it. Importing this loads no Ray."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from marl.config import validation
from marl.models.weights import Arrays
from marl.players.seating import Seating
from marl.rllib import capacity, compat, node_checks, ray_start

if TYPE_CHECKING:
    from marl.algorithms.run_spec import RunSpec

# Added to the run's seed, so that `marl evaluate` with its default seed plays fresh episodes.
SEED_OFFSET = 1_000_000


@dataclass(frozen=True, repr=False)
class Players:
    """Who a run starts with: its frozen players, its evaluation's rivals, and first weights."""

    frozen: Seating = ()
    rivals: Seating = ()
    warm_start: Mapping[str, Arrays] = field(default_factory=dict)

    def __deepcopy__(self, memo: Any) -> "Players":
        # RLlib copies its config many times, and nothing here changes.
        return self


def module_id(index: int) -> str:
    """RLlib restricts a module's name, and a policy's comes from the game."""
    return f"policy_{index}"


def algorithm_config(
    run_spec: "RunSpec",
    frozen: Seating = (),
    rivals: Seating = (),
    warm_start: Mapping[str, Arrays] | None = None,
) -> Any:
    """An AlgorithmConfig whose `build_algo()` gives a `MarlAlgorithm`."""
    ray_start.prepare()
    compat.import_rllib()
    from marl.rllib.evaluation import EvaluationRunner

    if run_spec.plugin.rllib is None:
        from marl.rllib.batched_algorithm import batched_config as base_config
    else:
        from marl.rllib.native.algorithm import native_config as base_config

    config, resources = base_config(run_spec), run_spec.config.resources
    config.run_spec, config.players = run_spec, Players(frozen, rivals, warm_start or {})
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


def prepare_tune(address: str | None) -> None:
    """Import Tune, and have a Tuner that finds no Ray start it quietly, or join `address`."""
    ray_start.prepare()
    compat.let_tune_start_ray(partial(ray_start.start, address))


def with_changes_applied(config: Any) -> Any:
    """A copy of a config, whose RunSpec has taken in what was changed through RLlib's methods."""
    config = config.copy(copy_frozen=False)
    run_spec: RunSpec = config.run_spec
    before, resources = run_spec.config, run_spec.config.resources
    if config.num_env_runners != resources.remote_runners:
        resources = replace(resources, runners=config.num_env_runners)
    resources = replace(resources, learners=config.num_learners)
    seed, settings = config.algo_class.changes(config)
    after = replace(
        before,
        resources=resources,
        seed=before.seed if seed is None else seed,
        algorithm=validation.merged(before.algorithm, settings),
    )
    if after != before:
        run_spec = run_spec.with_config(after)
    if resources.learners:
        # Ray gives each actor OMP_NUM_THREADS=1, so a remote learner cannot find its own share.
        resources = replace(resources, threads=run_spec.threads)
        run_spec = replace(run_spec, config=replace(run_spec.config, resources=resources))
    config.run_spec = run_spec
    config.algo_class.follow_run_spec(config)
    return config


def start_ray_if_needed(config: Any) -> None:
    """Start Ray or join its cluster if any part is remote or on a GPU, and see that all fit."""
    import ray

    run_config = config.run_spec.config
    address = run_config.ray.address
    cpus = config.num_env_runners + config.evaluation_num_env_runners + config.num_learners
    if not (cpus or address or config.num_gpus_per_learner or config.algo_class.needs_ray):
        return
    if ray.is_initialized() and ray.util.get_current_placement_group() is not None:
        return  # Tune has placed this trial.
    capacity.require_cores(0, 0, address, config.evaluation_num_env_runners)
    ray_start.start(address, cpus)
    capacity.require_cluster(cpus, config.num_gpus_per_learner * config.num_learners)
    if cpus and address:
        node_checks.require_code(run_config)
        capacity.note_if_busy(cpus)
