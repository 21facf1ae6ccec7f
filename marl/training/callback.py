"""`marl.Callback`: the hooks of the training loop."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from marl.training.active_run import ActiveRun

Metrics = dict[str, float]


class Callback:
    """Code that runs at fixed points of training. Override the hooks that you need.

    Each iteration calls `on_evaluation` (if one is due), `on_iteration`, `on_log` and
    `on_checkpoint` (if it saves). Numbers that the first two add to `metrics` are logged.
    """

    # A slot, so that it is not among the attributes that are the callback's state.
    __slots__ = ("__dict__", "__weakref__", "_made_with")
    _made_with: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Notes its options, by which resuming tells a changed one from the run's own state."""
        callback = super().__new__(cls)
        object.__setattr__(callback, "_made_with", (args, kwargs))
        return callback

    def on_start(self, run: "ActiveRun") -> None:
        """Before the first iteration, and again on each resume, after `load_state_dict`."""

    def on_iteration(self, run: "ActiveRun", metrics: Metrics) -> None:
        """After each round of sampling and learning."""

    def on_evaluation(self, run: "ActiveRun", metrics: Metrics) -> None:
        """After each evaluation, the one at step 0 too. `metrics` has its `evaluation/*`."""

    def on_log(self, run: "ActiveRun", metrics: Metrics) -> None:
        """With each finished line of the log. A logger overrides this."""

    def on_checkpoint(self, run: "ActiveRun", path: Path) -> None:
        """After a checkpoint has been written to `path`."""

    def on_end(self, run: "ActiveRun") -> None:
        """When training ends, also by an error or a signal."""

    def state_dict(self) -> dict[str, Any]:
        """What checkpoints keep of this callback: by default, its attributes.

        Kept are numbers, text, paths, arrays, tensors, random generators, the usual containers of
        those, and objects from `__init__` that have a `state_dict()` of their own.
        """
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back what `state_dict` gave, on resume."""
        vars(self).update(state)
