"""The settings of `marl resume`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ResumeSettings:
    """Continue a run from its last whole checkpoint, or a sweep or a multirun.

      marl resume run_dir=runs/a stop.env_steps=5e6
      marl resume checkpoint=runs/a/best

    The keys of `marl train` under stop, resources, ray, checkpoints, evaluation, callbacks and
    loggers may be changed, here or in the run's config.yaml. The limits count from the run's
    start, so raise them to train a finished run further.
    """

    run_dir: str | None = None
    """The folder of a run, a sweep or a multirun."""
    checkpoint: str | None = None
    """The checkpoint to resume from, if not the latest. Later ones move to RUN/superseded/."""
    trust: bool = False
    """Let the run import the code that it names."""
    stop: dict[str, Any] = field(default_factory=dict)
    """Changes to the run's `stop`."""
    resources: dict[str, Any] = field(default_factory=dict)
    """Changes to its `resources`."""
    ray: dict[str, Any] = field(default_factory=dict)
    """Its `ray.address`, which is not remembered."""
    checkpoints: dict[str, Any] = field(default_factory=dict)
    """Changes to its `checkpoints`, except `best` and `mode`."""
    evaluation: dict[str, Any] = field(default_factory=dict)
    """Changes to its `evaluation`, except `against`, `greedy`, `max_episode_steps` and `tasks`."""
    callbacks: list[str | dict[str, Any]] | None = None
    """Callbacks in place of its own."""
    loggers: list[str | dict[str, Any]] | None = None
    """Loggers in place of its own."""
    forget: list[str] | None = None
    """Resume without some saved state: a callback's, by its class's name, or a CLASS.ATTRIBUTE
    that the checkpoint could not keep."""

    @property
    def changes(self) -> dict[str, Any]:
        """What is laid over the run's config."""
        given = {key: value for key, value in vars(self).items() if key != "checkpoint"}
        return {key: value for key, value in given.items() if value is not None}
