"""From format 2, which version 0.2 wrote, to format 3."""

import json
import re
from collections.abc import Collection
from itertools import product
from typing import Any

from marl.config import variables
from marl.config.directions import direction

Stored = dict[str, Any]

ADDED_TO_CONFIG: Stored = {
    "env": {
        "time_limit": "bootstrap",
        "metrics": {},
        "info_columns": [],
        "largest_one_hot": None,
        "max_entities": 64,
        "declared_types": False,
    },
    "evaluation": {"greedy": False, "tasks": {}},
    "competition": {"runs": None, "held_out": 0, "held_out_runs": None, "partner": {}},
    "checkpoints": {"mode": None},
    "resources": {"learner_timeout_seconds": 60.0},
    "variables": {},
}
# It began before some faults of a game were refused, and goes on despite them.
ADDED_TO_MANIFEST: Stored = {
    "tolerant": True,
    "tasks": {},
    "population": {"partners": [], "held_out": []},
}
ADDED_TO_POLICY: Stored = {
    "layer_norm": False,
    "identities": [],
    "identity_count": 0,
    "identity_bits": 0,
    "unitless": False,
    "objective": None,
}
# What each algorithm that has values learned from under `env.reward=own`.
REWARDS = dict.fromkeys(("ippo", "mappo", "mmd", "iql"), "own")
REWARDS |= dict.fromkeys(("rllib_ppo", "rllib_appo", "rllib_dqn"), "own")
REWARDS |= dict.fromkeys(("happo", "mat", "vdn", "qmix"), "team_mean")
ADDED_TO_INPUT: Stored = {"statistics": "moments", "identity_planes": 0}
# Overcooked v2 was played with the package's defaults, and not with those of its baselines.
WHOLE_KITCHEN = {
    "agent_view_size": None,
    "negative_rewards": False,
    "sample_recipe_on_delivery": False,
    "random_agent_positions": False,
}
PAPERS_MIXER = {"mixer_slope": None, "mixer_centered": False, "mixer_lr": 1.0}
RECIPES = {"rps_adaptive": "rps", "rps_population": "rps_adaptive", "leduc_mmd": "leduc"}


def upgrade_config(config: Stored) -> None:
    best = config["checkpoints"].get("best")
    if best is not None and direction(best) != "max":
        config["checkpoints"]["mode"] = "max"
    # That was the default, also in runs that had no seat for it.
    if config["evaluation"].get("against") == "random":
        config["evaluation"]["against"] = None
    # A seat with another family's algorithm has only the keys that were given.
    algorithm = config["algorithm"]
    for own in algorithm.get("groups", {}).values():
        replays = own.get("name") in ("iql", "vdn", "qmix", "maddpg", "masac")
        if replays and "reward_scale" not in algorithm:
            own.setdefault("reward_scale", 1.0)
    # MADDPG and MASAC pooled a team's rewards, whatever env.reward was.
    for own in (algorithm, *algorithm.get("groups", {}).values()):
        if own.get("name") in ("maddpg", "masac") or "critic_hidden" in own:
            own["team_reward"] = True
        if "target_entropy" in own and "critic_hidden" in own:
            own.setdefault("discrete_entropy", 0.2)
    if algorithm.keys() >= {"double_q", "epsilon_start", "n_step", "tau", "reward_scale"}:
        algorithm.setdefault("td_lambda", 0.0)
    for own in (algorithm, *algorithm.get("groups", {}).values()):
        if "mixer_width" in own or own.get("name") == "qmix":
            own |= PAPERS_MIXER | own
    env = config["env"]
    task = str(env.get("kwargs", {}).get("task")).strip().lower()
    if env.get("name") == "jaxmarl" and task.startswith("overcooked_v2"):
        env["kwargs"] = WHOLE_KITCHEN | env["kwargs"]
    # Its players were shown all that they had done, which is the other game.
    if env.get("name") == "open_spiel" and "dark_hex_ir" in task:
        env["kwargs"]["task"] = env["kwargs"]["task"].replace("dark_hex_ir", "dark_hex")


def upgrade_manifest(manifest: Stored) -> None:
    # Only the learners were listed. However their teams were found, the run keeps them.
    manifest["game_teams"] = {"members": manifest["teams"], "source": "declared"}
    algorithm, asked = manifest["config"]["algorithm"], manifest["config"]["env"].get("reward")
    if algorithm["name"] in REWARDS and not algorithm.get("groups"):
        for spec in manifest["policies"].values():
            spec["objective"] = {
                "gamma": algorithm["gamma"],
                "reward": REWARDS[algorithm["name"]] if asked in (None, "own") else asked,
                "mixed": algorithm["name"] in ("vdn", "qmix"),
            }


def version_of_sweep(sweep: Stored) -> int:
    """Until format 3, a sweep named none."""
    return 2 if "env.reward" in sweep["config"] else 1


def upgrade_sweep(sweep: Stored) -> None:
    def renamed(name: str) -> str:
        return RECIPES.get(name.strip("'\""), name)

    space = sweep["space"]
    space["fixed"] = [
        re.sub(r"^(\+*experiment=)(.*)", lambda found: found[1] + renamed(found[2]), word)
        for word in space["fixed"]
    ]
    if "experiment" in space["lists"]:
        space["lists"]["experiment"] = list(map(renamed, space["lists"]["experiment"]))
        for point in (sweep["first"], *(trial["point"] for trial in sweep["trials"])):
            point["experiment"] = renamed(point["experiment"])
    # The highest value was the best of any metric. Now an unknown one does not even compose.
    bests = space["lists"].get("checkpoints.best", [sweep["config"].get("checkpoints.best")])
    if any(best is not None and direction(best) is None for best in bests):
        space["fixed"].append("checkpoints.mode=max")
        sweep["config"]["checkpoints.mode"] = "max"


def respell(comparable: Stored) -> Stored:
    """Keys were stored as text, infinity as null, and a variable as its value."""
    text = re.sub(r"__key__\(([^()]*)\)", r"\1", json.dumps(comparable))
    text = re.sub(r'\\?"__float__\(.*?\)\\?"', "null", text)
    return {
        key: variables.read(value, key)
        for key, value in json.loads(text).items()
        if value is not None and not key.startswith("variables.")
    }


def undo_defaults(config: Stored, given: Collection[str], first: Stored) -> None:
    # No setting took `auto`, so each of these is a default.
    algorithms = [config["algorithm"], *config["algorithm"]["groups"].values()]
    for section, name, then in (
        (config["model"], "agent_id", False),
        (config["checkpoints"], "best", "evaluation/score"),
        *((algorithm, "reward_scale", 1.0) for algorithm in algorithms),
    ):
        if section.get(name) == "auto":
            section[name] = then
    for algorithm, key in product(algorithms, PAPERS_MIXER):
        algorithm.pop(key, None)
    config["env"] |= {"largest_one_hot": None, "declared_types": False}
    # No game chose a reward. Any other than `own` in the first trial came from the user's file.
    if "env.reward" not in given and first["env.reward"] == "own":
        config["env"]["reward"] = "own"
