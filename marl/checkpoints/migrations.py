"""Upgrades what an earlier release stored to today's form, as it is read.

No other code knows that there were older forms. A default that changes is pinned here to what it
was, so that an old run goes on as it began. The data may be a stranger's, and is checked only after
this, so a step may raise KeyError, TypeError or AttributeError for a damaged file.
"""

import copy
from typing import Any

from marl.config.directions import direction

FORMAT_VERSION = 3
Stored = dict[str, Any]
# Overcooked v2 was played with the package's defaults, and not with those of its baselines.
WHOLE_KITCHEN = {
    "agent_view_size": None,
    "negative_rewards": False,
    "sample_recipe_on_delivery": False,
    "random_agent_positions": False,
}


def manifest(written: Stored) -> Stored:
    """A manifest.json of any format version, in today's."""
    version, written = written["format_version"], copy.deepcopy(written)
    if version < 3:
        # Only the learners were listed. However their teams were found, the run keeps them.
        written["game_teams"] = {"members": written["teams"], "source": "declared"}
        written["tolerant"] = True
    return written | {
        "format_version": FORMAT_VERSION,
        "config": config(written["config"], version),
    }


def config(stored: Stored, version: int) -> Stored:
    """A resolved training config that was stored in format `version`, in today's."""
    stored = copy.deepcopy(stored)
    best = stored.get("checkpoints", {}).get("best")
    if version < 3 and best is not None and direction(best) != "max":
        stored["checkpoints"]["mode"] = "max"
    if version < 3:
        stored["env"]["largest_one_hot"] = None
        _keep_the_games_reward_unit(stored["algorithm"])
        stored["env"]["time_limit"] = "bootstrap"
    # That was the default, also in runs that had no seat for it.
    if version < 3 and stored.get("evaluation", {}).get("against") == "random":
        stored["evaluation"]["against"] = None
    env = stored.get("env", {})
    task = str(env.get("kwargs", {}).get("task")).strip().lower()
    if version < 3 and env.get("name") == "jaxmarl" and task.startswith("overcooked_v2"):
        env["kwargs"] = WHOLE_KITCHEN | env["kwargs"]
    # Its players were shown all that they had done, which is the other game.
    if version < 3 and env.get("name") == "open_spiel" and "dark_hex_ir" in task:
        env["kwargs"]["task"] = env["kwargs"]["task"].replace("dark_hex_ir", "dark_hex")
    return stored


def _keep_the_games_reward_unit(algorithm: Stored) -> None:
    """Format 1 had no `reward_scale`, and a seat with another family's algorithm may omit it."""
    if replays := {"buffer_size", "warmup_env_steps"} <= algorithm.keys():
        algorithm.setdefault("reward_scale", 1.0)
    for own in algorithm.get("groups", {}).values():
        if not replays and own.get("name") in ("iql", "vdn", "qmix", "maddpg", "masac"):
            own.setdefault("reward_scale", 1.0)
