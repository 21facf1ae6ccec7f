"""What a sweep leaves: its ranking, and the best setting as an experiment."""

import contextlib
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import yaml

from marl import files
from marl.config import overrides
from marl.config.directions import bounds, sign
from marl.config.resources import RayConfig
from marl.config.training import TrainConfig
from marl.errors import UserError
from marl.stats.aggregates import seed_mean
from marl.sweeps.as_begun import Trials
from marl.sweeps.state import State, SweepState, Trial

BEST = "best.yaml"


def ranked(state: SweepState) -> list[Trial]:
    """Best first. A score from part of a run never ranks above one from a whole run."""
    order, way = get_args(State), sign(state.options.require_mode())
    return sorted(state.trials, key=lambda one: (order.index(one.state), -way * (one.score or 0)))


def summary(folder: Path, state: SweepState, made: Trials) -> dict[str, Any]:
    """What `output=` writes."""
    trials = [_described(folder, state, made, trial) for trial in ranked(state)]
    best = trials[0] if trials and trials[0]["state"] == "finished" else None
    return {
        "path": folder,
        "metric": state.options.metric,
        "mode": state.options.mode,
        "best": best and best | {"experiment": folder / BEST},
        "trials": trials,
    }


def write_best(folder: Path, config: TrainConfig) -> None:
    content = files.plain(asdict(replace(config, ray=RayConfig())))
    del content["run_dir"]
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    with files.replacing(folder / BEST) as draft:
        draft.write_text(f"# @package _global_\n{text}", "utf-8")


def _described(folder: Path, state: SweepState, made: Trials, trial: Trial) -> dict[str, Any]:
    scores = [score for score in trial.scores if score is not None and trial.state == "finished"]
    runs = [folder / trial.run_name(repeat) for repeat in range(len(trial.scores))]
    words = state.space.words(trial.point)
    # A trial may have failed because it does not compose.
    with contextlib.suppress(UserError):
        words = made.words(trial.point)
    words = [word for word in words if not word.startswith("ray.address=")]
    return {
        "name": trial.name,
        "state": trial.state,
        "values": {
            key: overrides.parse(f"key={text}").value() for key, text in trial.point.items()
        },
        "score": trial.score,
        "ci95": seed_mean(scores, bounds(state.options.metric, scores))[1:],
        "scores": trial.scores,
        "runs": [run for run in runs if run.is_dir()],
        "command": shlex.join(["marl", "train", *words]),
        "error": trial.error,
    }
