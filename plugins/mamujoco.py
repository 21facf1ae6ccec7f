"""Multi-agent MuJoCo, on the package `gymnasium-robotics`: one robot, its joints shared out."""

import importlib
import inspect
import math
import os
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import gymnasium

from marl import EnvPlugin, Range, UserError, check_arguments, notice, require_extra
from marl_plugins.task_names import choose
from marl_plugins.teams import apart, together

# `|` cannot be typed in an override, so the humanoids' 9|8 is 9p8, as in CoupledHalfCheetah_1p1.
SPLITS = {
    "Ant": ("2x4", "2x4d", "4x2"),
    "CoupledHalfCheetah": ("1p1",),
    "HalfCheetah": ("2x3", "6x1"),
    "Hopper": ("3x1",),
    "Humanoid": ("9p8",),
    "HumanoidStandup": ("9p8",),
    "InvertedDoublePendulum": (),
    "InvertedPendulum": (),
    "Pusher": ("3p",),
    "Reacher": ("2x1",),
    "Swimmer": ("2x1",),
    "Walker2d": ("2x3",),
}
# A robot's name alone gives all its joints to one agent.
TASKS = (
    *SPLITS,
    *(f"{robot}_{split}" for robot, splits in SPLITS.items() for split in splits),
    "ManySegmentAnt_2x3",
    "ManySegmentSwimmer_10x2",
)
MANY_SEGMENTS = re.compile(r"ManySegment(Ant|Swimmer)_[1-9]\d?x[1-9]")
PACKAGE = "gymnasium_robotics.envs.multiagent_mujoco"
# The robots report each step's parts of the reward, and their speed. Places are read at the end.
_PARTS = "contact ctrl dist forward impact linup near quadctrl survive"
REDUCTIONS: dict[str, Any] = {
    **{f"reward_{part}": "sum" for part in _PARTS.split()},
    **dict.fromkeys(("distance_penalty", "velocity_penalty"), "sum"),
    **dict.fromkeys(("x_velocity", "y_velocity"), "mean"),
}
TYPES = {
    "agent_obsk": Annotated[int, Range(0, 100)],
    "max_episode_steps": Annotated[int, Range(1, 1_000_000)],
}


def _warn(text: str) -> None:
    """In place of MuJoCo's own handler, which leaves a log in the working folder."""
    # The deprecations are about the package's own model files.
    if "deprecated" not in text:
        notice(f"MuJoCo: {text}")


def _make(task: str = "HalfCheetah_2x3", render_mode: str | None = None, **kwargs: Any) -> Any:
    require_extra("mamujoco", "gymnasium_robotics", needed_by="env=mamujoco")
    task = str(task).replace("|", "p")
    if not MANY_SEGMENTS.fullmatch(task):
        task = choose("mamujoco", task, TASKS)
    # The robot itself refuses the names that it does not know.
    kwargs = check_arguments(kwargs, list(kwargs), TYPES)
    if render_mode and sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    import gymnasium_robotics
    import mujoco

    mujoco.set_mju_user_warning(_warn)
    robot, _, split = task.replace("9p8", "9|8").partition("_")
    make = gymnasium_robotics.mamujoco_v1.parallel_env
    if MANY_SEGMENTS.fullmatch(task):
        kwargs = _with_many_segments(robot, split, render_mode, kwargs)
    try:
        env = make(robot, split or None, render_mode=render_mode, **kwargs)
    except IndexError:
        if robot != "CoupledHalfCheetah":
            raise
        raise UserError(
            f"gymnasium-robotics cannot read {robot}'s tendon from MuJoCo {mujoco.__version__}, "
            "which stores it in a newer layout. Choose another task, or install an older mujoco."
        ) from None
    env.metadata = env.metadata | {"render_fps": env.single_agent_env.metadata["render_fps"]}
    return env


def _with_many_segments(
    robot: str, split: str, render_mode: str | None, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The package's arguments, with a robot whose model was written in a folder of its own.

    The package would write and delete one file in its installation, and processes would clash.
    """
    make = importlib.import_module(f"{PACKAGE}.mujoco_multi").parallel_env
    ours = inspect.signature(make).parameters.keys() & kwargs.keys()
    base = robot.removeprefix("ManySegment")
    models = importlib.import_module(f"{PACKAGE}.many_segment_{base.lower()}")
    with tempfile.TemporaryDirectory() as folder:
        model = str(Path(folder, "robot.xml"))
        models.gen_asset(math.prod(map(int, split.split("x"))), model)
        others = {name: value for name, value in kwargs.items() if name not in ours}
        env = gymnasium.make(f"{base}-v5", xml_file=model, render_mode=render_mode, **others)
    return {name: kwargs[name] for name in ours} | {"gym_env": env}


_ANY_TASK = EnvPlugin(
    make=_make,
    # Equal spaces mean different joints, so each agent gets its own policy.
    groups=apart,
    teams=together,
    reductions=REDUCTIONS,
    episodes=10,
    defaults={
        "env": {"reward": "team_mean"},
        "algorithm": {
            "ppo": {"num_envs": 16, "batch_env_steps": 2048, "lr": 1e-3, "entropy": 0.0},
            "off_policy": {"num_envs": 8, "batch_env_steps": 128, "lr": 5e-4, "reward_scale": 1.0},
        },
        "evaluation": {"episodes": 4},
    },
)


def _for_task(task: str = "", **_: Any) -> EnvPlugin:
    # With one seed, two Pushers that have played differently do not show the same start.
    return replace(_ANY_TASK, seeded=not str(task).strip().lower().startswith("pusher"))


mamujoco = EnvPlugin(for_kwargs=_for_task)
