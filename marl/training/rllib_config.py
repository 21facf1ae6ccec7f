"""A training config as an RLlib AlgorithmConfig, for use without marl's loop and run folder."""

from typing import Any

from marl import host
from marl.config.training import TrainConfig
from marl.envs.game import Game
from marl.errors import UserError
from marl.rllib import compat, ray_start
from marl.rllib.auto_runners import choose_runners
from marl.rllib.building import Players, algorithm_config
from marl.training.new_run import new_run


@host.restored()
def rllib_config(config: TrainConfig) -> Any:
    if config.competition.name != "none":
        raise UserError(
            f"competition={config.competition.name} is run by marl's own loop. "
            "Use marl.train, or remove it."
        )
    run_spec, start = new_run(config, Game(config.env))
    warm = start.policies if config.warm_start else {}
    weights = {name: policy.arrays for name, policy in warm.items()}
    ray_start.prepare()
    compat.let_tune_start_ray(host.restored()(lambda: ray_start.start(config.ray.address)))
    players = Players(start.record.frozen, start.record.rivals, weights, start.record.tasks)
    return algorithm_config(choose_runners(run_spec), players)
