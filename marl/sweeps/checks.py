"""What a sweep refuses before Ray starts."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from marl import files
from marl.checkpoints.migrations import comparable, is_stored_as
from marl.composition import defaults
from marl.config.training import TrainConfig
from marl.envs.game import Game
from marl.errors import GameError, UserError, notice, unknown
from marl.run_spec import RunSpec
from marl.sweeps.settings import MAX_TRIALS, SweepOptions
from marl.sweeps.space import Space
from marl.sweeps.state import SweepState

MAX_RUNS = 10_000
# The names under these are known only once a run logs them.
OPEN_METRICS = ("learner/", "competition/", "game/", "evaluation/game/", "evaluation/with/")


def check_size(space: Space, options: SweepOptions) -> None:
    if not space.keys and options.seeds == 1:
        raise UserError(
            "Nothing is swept. Give a key several values, as in algorithm.lr=3e-4,1e-3 or "
            "'algorithm.lr=tag(log,interval(1e-4,1e-2))'."
        )
    if "seed" in space.keys and options.seeds > 1:
        raise UserError("Both seed and sweep.seeds vary the seed. Give only one.")
    trials = options.trials if space.intervals else space.grid_size
    if options.trials not in (trials, SweepOptions.trials):
        notice(
            f"Lists alone give a grid, here of {trials:,} trials. sweep.trials is for intervals."
        )
    if trials > MAX_TRIALS:
        raise UserError(
            f"The grid has {trials:,} trials, over the limit of {MAX_TRIALS:,}. "
            "Give fewer values, or search an interval(LOW,HIGH)."
        )
    if trials * options.seeds > MAX_RUNS:
        raise UserError(
            f"The sweep has {trials * options.seeds:,} runs, over the limit of {MAX_RUNS:,}. "
            "Lower sweep.seeds, or try fewer settings."
        )


def check_configs(configs: Sequence[TrainConfig], options: SweepOptions) -> None:
    """Refuse a sweep in which no trial could score. One that alone cannot will fail in its turn."""
    first = configs[0]
    if any((one.resources, one.ray) != (first.resources, first.ray) for one in configs):
        raise UserError("resources.* and ray.* must be the same in every trial. Give one value.")
    if first.resources.learners:
        raise UserError("A sweep's trials learn in their own processes. Remove resources.learners.")
    from marl.training.new_run import new_run

    errors = []
    for config in configs:
        if config.ray.address and config.resources.gpus <= 1:
            # A trial runs on whichever node has a GPU, so this machine's are beside the point.
            config = replace(config, resources=replace(config.resources, gpus=0))
        try:
            _check_metric(new_run(config, Game(config.env))[0], options.metric)
        except (UserError, GameError) as error:
            errors.append(error)
        else:
            options.require_mode()
            return
    raise errors[0]


def identity(config: TrainConfig) -> dict[str, Any]:
    """The dotted keys of a config that decide what is learned."""
    return comparable(files.plain(asdict(config)))


def check_same(folder: Path, earlier: SweepState, now: SweepState) -> None:
    """A sweep goes on only if its new trials can be ranked with its old ones."""
    if is_stored_as(now.config, earlier.config, earlier.begun_in):
        now = replace(now, config=earlier.config)
    fixed = ["seeds", "asha"]
    if any(trial.curve or trial.score is not None for trial in earlier.trials):
        fixed += ["metric", "mode"]
    old, new = (
        {"the swept keys": ", ".join(sorted(one.space.keys))}
        | {f"sweep.{name}": getattr(one.options, name) for name in fixed}
        | one.config
        for one in (earlier, now)
    )
    # A key that a plugin has gained since the sweep began counts as having had its default.
    usual = comparable(defaults.of_settings(new["algorithm.name"], new["model.name"]))
    for key in old | new:
        if old.get(key, usual.get(key)) != new.get(key):
            raise UserError(
                f"{folder} holds another sweep: it has {old.get(key)} for {key}, and this one has "
                f"{new.get(key)}.\nChoose another run_dir, or change that back."
            )


def _check_metric(run_spec: RunSpec, metric: str) -> None:
    if metric.startswith("evaluation/") and not run_spec.config.evaluation.episodes:
        raise UserError(
            f"sweep.metric={metric} is never logged, as evaluation.episodes is 0. "
            "Raise that, or choose another metric."
        )
    spec = run_spec.game.spec
    episode = [
        *(f"return/team/{team}" for team in spec.teams),
        *(f"return/agent/{agent}" for agent in spec.agents),
        "episode_length",
    ]
    rivals = [f"against/{team}" for team in run_spec.teams if len(run_spec.teams) > 1]
    known = ["env_steps", "seconds", "iteration", "steps_per_second", "episodes", *episode]
    known += [f"evaluation/{name}" for name in ("score", *episode, *rivals)]
    tasks = run_spec.config.evaluation.tasks
    known += [f"evaluation/{task}/{name}" for task in tasks for name in ("score", "episode_length")]
    # A task may have other agents.
    kinds = "return", "against", "game"
    opened = (*OPEN_METRICS, *(f"evaluation/{task}/{kind}/" for task in tasks for kind in kinds))
    # A callback may log anything.
    if metric not in known and not (metric.startswith(opened) or run_spec.config.callbacks):
        raise unknown("sweep.metric", metric, known)
