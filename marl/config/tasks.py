"""`evaluation.tasks`: more evaluations of a run, each under a name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marl import markers
from marl.config import validation
from marl.config.env import EnvConfig
from marl.config.validation import Count, Episodes, Seed
from marl.errors import UserError

NAME = re.compile(r"[A-Za-z_][\w-]{0,39}", re.ASCII)
# The run's own evaluation logs its metrics under these.
RESERVED = ("return", "game", "against", "with")


@dataclass(frozen=True)
class TaskSettings:
    """The keys of `marl evaluate` that a task takes. None is as in the run's own evaluation."""

    env: dict[str, Any] = field(default_factory=dict)
    players: dict[str, Any] = field(default_factory=dict)
    greedy: bool | None = None
    episodes: Episodes | None = None
    max_episode_steps: Count | None = None
    seed: Seed | None = None
    reference: bool = True


def as_stored(name: str, overrides: Any) -> dict[str, Any]:
    """A task's overrides, checked, and nested whether they were written so or with dots."""
    key = f"evaluation.tasks.{name}"
    if not NAME.fullmatch(name) or name in RESERVED:
        raise UserError(
            f"{name!r:.60} cannot name a task. Use a word of up to 40 letters, digits, _ and -, "
            f"other than {', '.join(RESERVED)}."
        )
    task = validation.nested(
        ("env.name" if one == "env" and not isinstance(value, Mapping) else one, value)
        for one, value in validation.build(dict[str, Any], overrides, key).items()
    )
    if "env" in task:
        task["env"] = markers.marked(task["env"], f"{key}.env")
    validation.build(EnvConfig, validation.build(TaskSettings, task, key).env, f"{key}.env")
    return task


def task_of(metric: str) -> str | None:
    """The task that a metric would be of."""
    found = re.fullmatch(r"evaluation/([^/]+)/.+", metric)
    return found[1] if found and found[1] not in RESERVED else None
