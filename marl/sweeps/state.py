"""`sweep.json`: what a sweep is and how far it has come. Resuming needs nothing of Tune's."""

import contextlib
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from marl import files
from marl.checkpoints import migrations, ownership
from marl.checkpoints.migrations import FORMAT_VERSION
from marl.checkpoints.run_folder import CHECKPOINTS
from marl.config import validation
from marl.config.validation import Range
from marl.errors import UserError
from marl.sweeps.settings import SweepOptions
from marl.sweeps.space import Point, Space

STATE_FILE = "sweep.json"
State = Literal["finished", "stopped", "unfinished", "failed"]


@dataclass
class Trial:
    """One setting.

    Attributes:
        scores: One for each seed, and None until that run ends.
        curve: The first seed's metric, by the percentage of the run that was done.
        stopped: ASHA ended it early.
    """

    number: int
    point: Point
    scores: list[float | None]
    curve: dict[str, float] = field(default_factory=dict)
    stopped: bool = False
    error: str | None = None

    @property
    def name(self) -> str:
        return f"trial_{self.number:03d}"

    @property
    def state(self) -> State:
        if self.error is not None:
            return "failed"
        if self.stopped:
            return "stopped"
        return "unfinished" if None in self.scores else "finished"

    @property
    def score(self) -> float | None:
        if self.state == "stopped":
            return self.curve[max(self.curve, key=int)] if self.curve else None
        known = [score for score in self.scores if score is not None]
        return statistics.fmean(known) if self.state == "finished" else None

    def run_name(self, repeat: int) -> str:
        """The folder of the run for one of its seeds."""
        return self.name if len(self.scores) == 1 else f"{self.name}_{repeat}"


@dataclass
class SweepState:
    """A sweep's definition and its trials.

    Attributes:
        started_in: The working folder, against which the overrides' paths are read.
        first: A point. `config` is what it composed to, which shows if a file has changed since.
        own: It names nothing but what this user gave or trusted. It is stored as a seal.
        begun_in: The format version of the release that began it, whose defaults its trials keep.
    """

    space: Space
    options: SweepOptions
    started_in: str
    first: Point
    config: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)
    own: bool = False
    begun_in: Annotated[int, Range(1, FORMAT_VERSION)] = FORMAT_VERSION
    format_version: int = FORMAT_VERSION

    @property
    def size(self) -> int:
        """The trials that it will have."""
        return self.options.trials if self.space.intervals else self.space.grid_size

    @property
    def runs(self) -> int:
        return max(self.size, len(self.trials)) * self.options.seeds

    @property
    def runs_done(self) -> int:
        """Those of a stopped or a failed trial count too."""
        left = sum(one.scores.count(None) for one in self.trials if one.state == "unfinished")
        return len(self.trials) * self.options.seeds - left

    def write(self, folder: Path) -> None:
        data = files.plain(asdict(self))
        own = data.pop("own")
        files.write_json(folder / STATE_FILE, ownership.sealed(data, folder) if own else data)


def is_sweep(folder: Path) -> bool:
    return (folder / STATE_FILE).is_file()


def read(folder: Path) -> SweepState:
    """The state of a sweep that is about to go on, so no link may lead out of it or its trials."""
    inside = ("*", "trial_*/*", f"trial_*/{CHECKPOINTS}/*")
    files.require_no_way_out(folder, (path for pattern in inside for path in folder.glob(pattern)))
    with contextlib.suppress(OSError, RecursionError, *migrations.MALFORMED):
        data = json.loads((folder / STATE_FILE).read_bytes())
        migrations.require_not_newer(data, f"The sweep in {folder}")
        with contextlib.suppress(UserError):
            own = {"own": ownership.is_own(data, folder)}
            return validation.build(SweepState, migrations.sweep(ownership.unsealed(data)) | own)
    raise UserError(
        f"{folder / STATE_FILE} is damaged. Copy it again, or start a sweep in another run_dir."
    )
