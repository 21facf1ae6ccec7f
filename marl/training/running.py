"""Starts a run, or goes on with one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from marl import files, host
from marl.algorithms.run_checks import make_run_spec
from marl.checkpoints import finding, reading, run_folder, trust
from marl.checkpoints.checkpoint import Checkpoint, last_whole, load
from marl.checkpoints.format import Progress
from marl.config import validation
from marl.config.training import TrainConfig
from marl.envs.game import Game
from marl.envs.learnability import check_before_training
from marl.errors import UserError, notice
from marl.players.seating import Seating, seated
from marl.run_spec import RunSpec
from marl.training import callback_state
from marl.training.callback import Callback, Metrics
from marl.training.callback_list import CallbackList
from marl.training.evaluation_plan import as_settled
from marl.training.loop import first_columns
from marl.training.new_run import new_run, with_teacher
from marl.training.partners import has_partner_runs, with_named_partners
from marl.training.resumed_config import CHANGEABLE, ResumedConfig, is_changeable
from marl.training.session import last_values, saved_steps, session
from marl.training.stop_condition import completed


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, its length, and the last value of each metric."""

    path: Path
    env_steps: int
    metrics: dict[str, float]

    def __fspath__(self) -> str:
        return str(self.path)


@host.restored()
def train(
    config: TrainConfig,
    callbacks: Sequence[Callback] = (),
    *,
    frozen: Seating | None = None,
    progress: bool = True,
) -> Run:
    """Make a run. `frozen` is for a caller that has filled `config.players` already."""
    given = None if config.run_dir is None else Path(config.run_dir).expanduser()
    if given is not None:
        run_folder.require_unused(given)
    _require_an_end(config)
    chosen = CallbackList(config, callbacks, progress)
    run_spec, start = new_run(config, Game(config.env), frozen, chosen.all)
    start = with_named_partners(run_spec, start)
    check_before_training(run_spec.game, run_spec.shares_rewards)
    names = config.env.name or "custom", run_spec.sampling.name.rpartition(":")[2]
    path = given or run_folder.new_folder(re.sub(r"\W+", "_", "_".join(names)))
    with session(path) as train_from:
        run_folder.require_unused(path)
        partner = partial(_train_partner, start.record.frozen, progress)
        try:
            train_from(run_spec, start, {}, chosen, _unevaluated(config, Progress(), {}), partner)
        except Exception:
            learned = saved_steps(path) or last_values(path).get("env_steps")
            if not (learned or has_partner_runs(path)):
                run_folder.discard(path)
            raise
    return _result(path)


def resume(
    path: Path | None,
    changes: Mapping[str, Any],
    callbacks: Sequence[Callback] = (),
    *,
    checkpoint: str | Path | None = None,
    progress: bool = True,
) -> Run:
    """Go on from `checkpoint`, or a run's last whole one, with `changes` laid over its config."""
    path, folder = _locate(path, checkpoint)
    finding.require_no_way_out(path)
    with session(path) as train_from:
        trusted = changes.get("trust", False)
        if folder is None:
            saved, state = last_whole(path, trusted)
        else:
            saved, state = load(folder, trusted), reading.read_state(folder)
        changes = dict(changes)
        forget, resumed = changes.pop("forget", ()), ResumedConfig(path, saved)
        config, record = resumed.changed(changes), saved.contents.record
        _require_an_end(config)
        state, users = callback_state.split(state)
        if not trusted:
            trust.require_harmless(saved.path, users.texts(bool(config.callbacks)))
        run_spec = _run_spec(saved, config)
        resumed.check_edits(run_spec.config, changes)
        rows = [row for row in run_folder.read_metrics(path) if row["env_steps"] == saved.env_steps]
        line = rows[-1] if rows else {}
        unevaluated = _unevaluated(config, record.progress, line)
        if unevaluated is None and (limit := _limit_reached(config, record.progress, line)):
            notice(f"The run has reached its limit, {limit}. To go on, raise stop.*.")
        else:
            chosen = CallbackList(config, callbacks, progress)
            replaced = "callbacks" in changes or "callbacks" in resumed.edits
            chosen.restore(users, saved.config.get("callbacks", []), replaced, forget)
            partner = partial(_train_partner, saved.frozen, progress)
            train_from(run_spec, saved.contents, state, chosen, unevaluated, partner)
    return _result(path)


def train_or_resume(
    config: TrainConfig, callbacks: Sequence[Callback] = (), *, progress: bool = True
) -> Run:
    """For a job that may be started again: go on with its run, if `run_dir` holds one."""
    path = Path(str(config.run_dir)).expanduser()
    if config.run_dir is None or not finding.checkpoints_of(path):
        return train(config, callbacks, progress=progress)
    saved = last_whole(path, config.trust)[0]
    config = as_settled(config, saved.config)
    wanted = files.plain(asdict(config))
    stored, edits = validation.flat(saved.config), ResumedConfig(path, saved).edits
    for key, value in validation.flat(wanted).items():
        chosen_by_the_run = key in ("resources.auto_runners", "ray.address")
        if is_changeable(key) and edits.get(key, value) != value and not chosen_by_the_run:
            raise UserError(
                f"{path / run_folder.CONFIG} has {edits[key]!r} for {key}, and this job has "
                f"{value!r}.\nMake them agree, or go on with marl resume."
            )
        free = is_changeable(key) or key in ("run_dir", "trust")
        # A number that was left open, such as algorithm.num_envs, is stored as it was chosen.
        free |= value is None and key.startswith("algorithm.")
        if not free and stored.get(key, value) != value:
            raise UserError(
                f"{path} holds another run: it has {stored[key]!r} for {key}, and this one has "
                f"{value!r}.\nChoose another run_dir, or change that back."
            )
    changes = {name: value for name, value in asdict(config).items() if name in CHANGEABLE}
    changes["trust"] = config.trust
    return resume(path, changes, callbacks, progress=progress)


def _train_partner(frozen: Seating, progress: bool, config: TrainConfig, which: str) -> None:
    """Make a partner's run, or finish it."""
    if progress:
        print(f"Partner {which}", flush=True)
    if finding.checkpoints_of(Path(str(config.run_dir))):
        train_or_resume(config, progress=progress)
    else:
        train(config, frozen=frozen, progress=progress)


def _locate(path: Path | None, checkpoint: str | Path | None) -> tuple[Path, Path | None]:
    """The run's folder, and the checkpoint's if one is named."""
    if checkpoint is None:
        if path is None:
            raise UserError("No run is chosen. Give run_dir=RUN, or checkpoint=PATH.")
        if not finding.checkpoints_of(path):
            raise UserError(
                f"{path} holds no run with a checkpoint. Give a run's folder as run_dir, or one "
                "of its checkpoints as checkpoint."
            )
        return path, None
    folder = finding.find(checkpoint)
    run = folder.resolve().parent.parent
    if folder.resolve() not in finding.checkpoints_of(run):
        raise UserError(
            f"{checkpoint} is not in a run's checkpoints/ folder, so there is no run to go on "
            f"with. Start one from it: marl train {files.shell_word('warm_start', checkpoint)}"
        )
    if path is not None and path.resolve() != run:
        raise UserError(f"{checkpoint} is of the run {run}, and not of {path}. Leave out run_dir.")
    return path or run, folder


def _run_spec(saved: Checkpoint, config: TrainConfig) -> RunSpec:
    reading.require_plugin(saved.path, "algorithm", config.algorithm.get("name", ""))
    stored = {name: weights.policy_spec for name, weights in saved.contents.policies.items()}
    run_spec = make_run_spec(config, saved.game, seated(saved.frozen), stored)
    return with_teacher(run_spec, saved.contents.record.teacher)


def _require_an_end(config: TrainConfig) -> None:
    if config.stop.env_steps is None and config.stop.minutes is None:
        raise UserError("The run would never stop. Set stop.env_steps or stop.minutes.")
    if config.stop.score is not None and not config.evaluation.episodes:
        raise UserError(
            "stop.score is never reached with no evaluation. Raise evaluation.episodes."
        )


def _limit_reached(config: TrainConfig, progress: Progress, line: Metrics) -> str | None:
    score, goal = line.get("evaluation/score"), config.stop.score
    if score is not None and goal is not None and score >= goal:
        return f"with a score of {score:.5g}"
    if completed(config.stop, progress) >= 1:
        return f"at {progress.env_steps:,} env steps and {progress.elapsed / 60:.1f} minutes"
    return None


def _unevaluated(config: TrainConfig, progress: Progress, line: Metrics) -> Metrics | None:
    """The line of step 0, or that of the last step if a signal cut its evaluation short."""
    at_the_end = line and "evaluation/score" not in line and _limit_reached(config, progress, {})
    if config.evaluation.episodes and (at_the_end or not progress.env_steps):
        measured = {name: value for name, value in line.items() if value is not None}
        return first_columns(progress) | (measured if progress.env_steps else {})
    return None


def _result(path: Path) -> Run:
    return Run(path.absolute(), saved_steps(path), last_values(path))
