"""What comes before RLlib builds an algorithm: its config is settled, and Ray is started."""

from dataclasses import replace
from typing import Any

import ray

from marl.algorithms.run_checks import with_config
from marl.config import validation
from marl.config.capacity import require_cores
from marl.errors import notice
from marl.rllib import node_checks, ray_start
from marl.run_spec import RunSpec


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
        run_spec = with_config(run_spec, after)
    if resources.learners:
        # Ray gives each actor OMP_NUM_THREADS=1, so a remote learner cannot find its own share.
        resources = replace(resources, threads=run_spec.threads)
        run_spec = replace(run_spec, config=replace(run_spec.config, resources=resources))
    config.run_spec = run_spec
    config.algo_class.follow_run_spec(config)
    return config


def start_ray_if_needed(config: Any) -> None:
    """Start Ray or join its cluster if any part is remote or on a GPU, and see that all fit."""
    run_config = config.run_spec.config
    address = run_config.ray.address
    cpus = config.num_env_runners + config.evaluation_num_env_runners + config.num_learners
    if not (cpus or address or config.num_gpus_per_learner or config.algo_class.needs_ray):
        return
    if ray.is_initialized() and ray.util.get_current_placement_group() is not None:
        return  # Tune has placed this trial.
    require_cores(address, evaluation_runners=config.evaluation_num_env_runners)
    ray_start.start(address, cpus)
    ray_start.require_room(cpus, config.num_gpus_per_learner * config.num_learners)
    if cpus and address:
        node_checks.require_code(run_config)
        # On a shared cluster, Ray waits in silence for other jobs to end.
        if cpus > (free := ray.available_resources().get("CPU", 0)):
            notice(f"Waiting for {cpus} CPUs of the Ray cluster, which has {free:g} free.")
