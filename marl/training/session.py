"""One stretch of a run: from a checkpoint, through the loop, to the last save."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from marl import files, host
from marl.algorithms import plain_data
from marl.checkpoints import finding, reading, run_folder, run_state, trust, writing
from marl.checkpoints.format import Contents
from marl.errors import DeadEnd, Interrupted, UserError, notice
from marl.models.weights import Arrays
from marl.rllib.auto_runners import choose_runners
from marl.rllib.building import Players, algorithm_config
from marl.run_spec import RunSpec
from marl.training.active_run import ActiveRun
from marl.training.callback import Metrics
from marl.training.callback_list import CallbackList
from marl.training.interruption import stop_requests
from marl.training.last_good import LastGood
from marl.training.loop import Loop
from marl.training.partners import PartnerTrainer, has_partner_runs, with_trained_partners
from marl.training.watchdog import Watchdog


def _train(
    path: Path,
    watchdog: Watchdog,
    run_spec: RunSpec,
    start: Contents,
    state: Mapping[str, Arrays],
    callbacks: CallbackList,
    unevaluated: Metrics | None,
    train_partner: PartnerTrainer,
) -> None:
    """Go on from `start`. A new run first saves it, as its step 0.

    `unevaluated` is the line of that step, if it is still to be evaluated and logged.
    """
    run_spec = choose_runners(run_spec)
    record = replace(start.record, config=files.plain(asdict(run_spec.config)))
    start, env_steps = replace(start, record=record), record.progress.env_steps
    if not finding.checkpoints_of(path):
        with watchdog.saving:
            writing.write(path / finding.CHECKPOINTS / finding.folder_name(0), start, {})
            run_folder.write_config(path, record.config)
    start = with_trained_partners(path, run_spec, start, train_partner, watchdog.request)
    if callbacks.shows_progress:
        names = run_spec.sampling.name, run_spec.game.name
        print(f"Training {names[0]} on {names[1]} in {path}", flush=True)
    config = algorithm_config(run_spec, Players(record.frozen, record.rivals, tasks=record.tasks))
    algorithm = config.reporting(keep_per_episode_custom_metrics=True).build_algo()
    try:
        run = ActiveRun(path, run_spec, start, algorithm, callbacks.all, watchdog.request)
        algorithm.load_policies({name: one.arrays for name, one in start.policies.items()})
        try:
            algorithm.load_training_state(state, env_steps)
        except plain_data.MISFITS as error:
            raise finding.damaged(path, f"its training state does not fit ({error})") from None
        callbacks.repeat_env_calls(run)
        # The folder changes only now that nothing can refuse the run.
        with watchdog.saving:
            _set_aside_after(path, env_steps)
            run_folder.write_config(path, record.config)
            run_folder.rewind_metrics(path, env_steps - (unevaluated is not None))
        run.metrics = last_values(path)
        last_good = LastGood(run, lambda: callbacks.state(run), watchdog.saving)
        with _noting_the_state(run):
            Loop(run, last_good, watchdog).train(unevaluated)
    finally:
        watchdog.closing = True
        algorithm.stop()


@contextlib.contextmanager
def _noting_the_state(run: ActiveRun) -> Iterator[None]:
    """For `marl runs`. A run that is killed is left noted as running, with its lock free."""
    run_state.write(run.path, "running")
    try:
        yield
    except BaseException as error:
        fault = None if isinstance(error, KeyboardInterrupt) else error
        run_state.write(run.path, "stopped" if fault is None else "failed", fault)
        raise
    early = run.paused or (run.abandoned and run.completed < 1)
    run_state.write(run.path, "stopped" if early else "finished")


@contextlib.contextmanager
def session(path: Path) -> Iterator[Callable[..., None]]:
    """Holds a run's lock, the signals and the watchdog, and gives `_train` for that run.

    After a signal this raises `Interrupted`, which says how to go on.
    """

    def farewell() -> str:
        if not finding.checkpoints_of(path):
            return "Stopped before the run began."
        at = f"at {saved_steps(path):,} env steps"
        if has_partner_runs(path) and not saved_steps(path):
            at = "while its partners were training"
        return f"Stopped and saved {at}. {_how_to_go_on(path)}"

    # A scheduler may requeue the job as the signals are given back, so the lock is free by then.
    with (
        host.restored(),
        stop_requests() as request,
        Watchdog(request, farewell) as watchdog,
        run_folder.locked(path),
    ):
        before = saved_steps(path)
        try:
            yield partial(_train, path, watchdog)
        except KeyboardInterrupt:
            if not request.is_set():
                raise
        except Exception as error:
            if (now := saved_steps(path)) > before:
                then = f"The run is {path}" if isinstance(error, DeadEnd) else _how_to_go_on(path)
                notice(f"The last good weights, of {now:,} env steps, are saved. {then}")
            raise
    if request.is_set():
        raise Interrupted(farewell(), request.status)


def saved_steps(path: Path) -> int:
    """The env steps of a run's latest checkpoint."""
    return max(map(finding.steps_of, finding.checkpoints_of(path)), default=0)


def last_values(path: Path) -> Metrics:
    """The last logged value of each metric."""
    return {name: value for row in run_folder.read_metrics(path) for name, value in row.items()}


def _set_aside_after(path: Path, env_steps: int) -> None:
    """Later checkpoints are kept out of the way, with the log that led to them."""
    if moved := writing.set_aside_after(path, env_steps):
        place, log = moved[0].parent, path / run_folder.METRICS
        if log.is_file():
            with files.writing(place):
                shutil.copy(log, place)
        notice(f"The checkpoints after {env_steps:,} env steps are now in {place}.")


def _how_to_go_on(path: Path) -> str:
    command = f"Go on with: marl resume {files.shell_word('run_dir', path)}"
    try:
        config = reading.read(finding.find(path), trust=False).record.config
        trust.require_harmless(path, trust.named_for_resuming(config))
    except UserError:
        return f"{command} trust=true"
    return command
