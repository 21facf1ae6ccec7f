"""JaxMARL's games, such as SMAX and Overcooked, which stay batched."""

from typing import Any

import numpy as np

from marl import BatchedEnv, EnvPlugin, GameSpec, NoTwin, require_extra
from marl_plugins.jaxmarl.baselines import BASELINES
from marl_plugins.jaxmarl.controls import controls

DEFAULT_TASK = "smax_3m"
# Their features are nearly all flags, and standardising would blow up the rare ones.
SCALED = ("overcooked", "hanabi")
# These pay one reward to a whole team.
ONE_REWARD = ("smax", "heuristicenemysmax", "hanabi")
BATTLE_ARGUMENTS = {"max_steps", "see_enemy_actions", "walls_cause_death", "won_battle_bonus"}


def _import_jax() -> None:
    require_extra("jaxmarl", "jaxmarl", needed_by="env=jaxmarl")
    import jax

    # On a GPU, JAX would reserve most of the learner's memory. JAX_PLATFORMS may say otherwise.
    jax.config.update("jax_platforms", jax.config.jax_platforms or "cpu")


def _batch(
    size: int, rng: np.random.Generator, task: str = DEFAULT_TASK, **kwargs: Any
) -> BatchedEnv:
    _import_jax()
    from marl_plugins.jaxmarl import tasks
    from marl_plugins.jaxmarl.batch import JaxBatch

    return JaxBatch(size, rng, tasks.family(str(task), kwargs))


def _kitchen_twin(
    spec: GameSpec, size: int, rng: np.random.Generator, task: str, **kwargs: Any
) -> BatchedEnv:
    _import_jax()
    from marl_plugins.jaxmarl import tasks
    from marl_plugins.jaxmarl.kitchen import KitchenTwin

    return KitchenTwin(spec, size, rng, tasks.family(str(task), kwargs).env)


def _battle_twin(
    spec: GameSpec, size: int, rng: np.random.Generator, task: str = DEFAULT_TASK, **kwargs: Any
) -> BatchedEnv:
    if others := sorted(kwargs.keys() - BATTLE_ARGUMENTS):
        raise NoTwin(f"its twin does not take {', '.join(others)}.")
    _import_jax()
    from marl_plugins.jaxmarl import tasks
    from marl_plugins.jaxmarl.battle import BattleTwin

    env = tasks.family(str(task), kwargs).env
    if env.smacv2_position_generation or env.smacv2_unit_type_generation:
        raise NoTwin("its twin does not draw units or their places as SMACv2 does.")
    return BattleTwin(spec, size, rng, env)


def _for_task(task: str = DEFAULT_TASK, **_: Any) -> EnvPlugin:
    defaults: dict[str, Any] = {"algorithm": {"ppo": {"num_envs": 128, "batch_env_steps": 4096}}}
    # For the kitchens and other grids: one narrow convolution.
    defaults["model"] = {"planes": 16, "blocks": 0, "board_features": 64}
    task = str(task).strip().lower()
    if task.startswith(SCALED):
        defaults["model"]["normalize_observations"] = False
    if task.startswith(ONE_REWARD):
        defaults["env"] = {"reward": "team_mean"}
    if task.startswith("overcooked_v2"):
        # In the run's config, they keep a report from ranking it with runs that saw everything.
        defaults["env"] = {"kwargs": BASELINES["overcooked_v2"]}
    duel = task == "smax" or task.startswith("smax_duel_")
    kitchen = task.startswith("overcooked_") and not task.startswith("overcooked_v2")
    battle = task.startswith("smax_") and not duel
    twin = _kitchen_twin if kitchen else _battle_twin if battle else None
    return EnvPlugin(
        batched=_batch, twin=twin, has_winner=duel, defaults=defaults, **controls(task)
    )


jaxmarl = EnvPlugin(for_kwargs=_for_task)
