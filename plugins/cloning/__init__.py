"""Behaviour cloning, `algorithm=bc`: policies learn to make the moves in `record=` files."""

from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any

from marl import AlgorithmPlugin, Range, UserError
from marl_plugins.cloning.playback import Playback
from marl_plugins.cloning.recordings import check_files


@dataclass(frozen=True)
class CloningSettings:
    """The settings of behaviour cloning."""

    data: str | list[str] = field(default_factory=list)
    """A file that `marl evaluate record=FILE.npz` wrote, or a list of them."""
    num_envs: Annotated[int, Range(1, 65_536)] = 64
    """Recorded episodes that are played back side by side."""
    batch_env_steps: Annotated[int, Range(1, 10_000_000)] = 2048
    """Recorded steps in each iteration."""
    minibatches: Annotated[int, Range(1, 10_000)] = 8
    """Gradient steps on each batch."""
    sequence_length: Annotated[int, Range(least=1)] = 32
    """The most steps that a recurrent model is unrolled for."""
    lr: Annotated[float, Range(above=0, most=10)] = 3e-3
    """Adam's learning rate at the start. It falls to 0 over the run."""
    gamma: Annotated[float, Range(0, 1)] = 0.99
    """The discount of the critic, which learns the value of the recorded play."""

    @property
    def files(self) -> list[str]:
        return [self.data] if isinstance(self.data, str) else self.data


def _check(run_spec: Any) -> None:
    if run_spec.config.teacher is not None:
        raise UserError("bc imitates algorithm.data, and no teacher. Remove teacher, or use ippo.")
    check_files(run_spec.settings.files, run_spec.game.spec)


bc = AlgorithmPlugin.based_on(
    "ippo",
    family="bc",
    settings=CloningSettings,
    learner=partial(resolve_name, "marl_plugins.cloning.learner:CloningLearner"),
    playback=Playback,
    competes=False,
    check=_check,
)
