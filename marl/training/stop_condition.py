"""How far a run has come towards its limits, and what is due."""

from marl.checkpoints.format import Progress
from marl.config.training import Stop

# Beside a limit on steps, time counts only once it leads by about this share of the run. So a slow
# start moves no schedule, and a run that ends by steps repeats exactly.
HEAD_START = 0.05


def completed(stop: Stop, progress: Progress) -> float:
    """The fraction of the run that is done, by the nearer of its limits. The run ends at 1."""
    of_time = progress.elapsed / (60 * stop.minutes) if stop.minutes else 0.0
    if stop.env_steps is None:
        return of_time
    return max(progress.env_steps / stop.env_steps, (of_time - HEAD_START) / (1 - HEAD_START))


def periods(stop: Stop, progress: Progress, every_env_steps: int | None, parts: int) -> float:
    """How many periods have passed: of `every_env_steps`, or else `parts` to the run."""
    if every_env_steps:
        return progress.env_steps / every_env_steps
    # Rounding must not delay a period that ends exactly on an iteration.
    return completed(stop, progress) * parts + 1e-9


def due(stop: Stop, before: Progress, after: Progress, every: int | None, parts: int) -> bool:
    """Whether a period ended between two moments."""
    return int(periods(stop, after, every, parts)) > int(periods(stop, before, every, parts))
