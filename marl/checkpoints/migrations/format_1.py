"""From format 1, which version 0.1 wrote, to format 2."""

from collections.abc import Collection
from typing import Any

Stored = dict[str, Any]

# These tell a run's whole config from a file that somebody wrote by hand.
ALWAYS_STORED = {"run_dir", "warm_start", "env.controller", "competition.restart", "ray.address"}
ADDED_TO_CONFIG: Stored = {
    "env": {"id": None, "wrappers": [], "reward": "own"},
    "algorithm": {"spread_phases": False, "groups": {}},
    "model": {"channels_first": None},
    "teacher": None,
    "imitation": {"weight": 1.0, "until": 0.5, "view": "auto"},
    "stop": {"score": None},
    "evaluation": {"max_episode_steps": None},
    "callbacks": [],
    "loggers": ["tensorboard"],
    "resources": {
        "auto_runners": None,
        "evaluation_runners": 0,
        "overlap": False,
        "runner_timeout_seconds": 600.0,
    },
    "extra": {},
}
ADDED_TO_MANIFEST: Stored = {"teacher": []}
ADDED_TO_POLICY: Stored = {"joint": False, "transformer": None, "model": {"channels_first": None}}
ADDED_TO_INPUT: Stored = {"by_peak": False, "channels_first": False, "parts": []}
# By the keys that show a family of algorithms, which a plugin's settings may extend.
ADDED_TO_FAMILY: dict[tuple[str, ...], Stored] = {
    ("normalize_values", "clip"): {"target_kl": None, "value_clip": None, "huber_delta": None},
    ("buffer_size", "warmup_env_steps"): {"reward_scale": 1.0},
}
# The particle games had no discount of their own for these.
PARTICLE_GAMMA = {"ippo": 0.99, "happo": 0.99, "qmix": 0.8, "rllib_ppo": 0.95}


def upgrade_config(config: Stored) -> None:
    algorithm = config["algorithm"]
    for keys, added in ADDED_TO_FAMILY.items():
        if algorithm.keys() >= set(keys):
            algorithm |= added | algorithm
    if algorithm["name"] in ("iql", "vdn", "qmix"):
        algorithm.setdefault("n_step", 1)


def upgrade_manifest(manifest: Stored) -> None:
    """It only gained keys."""


def upgrade_sweep(sweep: Stored) -> None:
    """Only its config changed."""


def undo_defaults(config: Stored, given: Collection[str], first: Stored) -> None:
    algorithm = config["algorithm"]
    del algorithm["spread_phases"]
    algorithm["num_envs"] = algorithm["num_envs"] or 256
    particles = str(config["env"]["name"]).startswith(("simple", "collect_treasure"))
    if particles and algorithm.get("gamma") == 0.9 and "algorithm.gamma" not in given:
        algorithm["gamma"] = PARTICLE_GAMMA.get(algorithm["name"], 0.9)
    if config["competition"]["name"] == "none":
        config["competition"] |= {"population": 2, "latest": 1.0, "episodes": 1}
