"""`marl train -m`: Hydra's multirun, with any launcher."""

import itertools
import os
import signal
import sys
import time
import traceback
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from marl import files
from marl.checkpoints import run_folder
from marl.cli import terminal
from marl.cli.multirun_record import FINISHED, MultirunRecord
from marl.cli.training_job import train
from marl.composition import command_line, composing
from marl.composition.hydra_internals import Hydra
from marl.composition.loader import read_override
from marl.config import overrides
from marl.errors import GameError, Interrupted, UserError
from marl.sweeps.grammar import read_space
from marl.sweeps.job import sharing_the_machine
from marl.sweeps.running import NOW
from marl.sweeps.settings import MAX_TRIALS
from marl.training.interruption import StopRequest, stop_requests

# These run several jobs on one machine's cores. Only joblib's share this terminal too.
SIDE_BY_SIDE = ("joblib", "submitit_local")


def multirun(hydra: Hydra, line: Namespace, config: DictConfig) -> dict[str, Any]:
    """Job N is the run `RUN_DIR/N`. A job that fails says so at once, and the others go on.

    `config` is what the command line gives without its swept keys.
    """
    words, sweeper = [*line.overrides, "hydra.mode=MULTIRUN"], config.hydra.sweeper
    jobs: list[str] = []
    if config.hydra.runtime.choices["hydra/sweeper"] == "basic":
        given = set(map(overrides.key_of, words))
        params = [f"{key}={values}" for key, values in (sweeper.params or {}).items()]
        params = [word for word in params if overrides.key_of(word) not in given]
        _check([*command_line.config_flags(line), *params, *words])
        jobs = _jobs([*params, *config.hydra.overrides.task])
    command = [*command_line.config_flags(line), *line.overrides]
    record, place = _folder(config, command)
    again, launcher = record.is_of(command), config.hydra.runtime.choices["hydra/launcher"]
    record.begin(command, anew=not again)
    words.append(f"hydra.sweep.dir={overrides.quoted(place)}")
    logs = config.hydra.runtime.choices["hydra/hydra_logging"] != "none"

    def end(request: StopRequest) -> None:
        """For a signal that no run of this process takes."""
        if launcher in SIDE_BY_SIDE:
            record.stop_jobs()
        raise Interrupted("", request.status)

    try:
        with stop_requests(end) as request:
            request.undone = lambda: [_left(record, jobs, launcher)]
            job = partial(_job, record, again, os.getpid())
            batches = hydra.multirun(config.hydra.job.config_name, job, words, logs)
    except Interrupted as stop:
        raise Interrupted(_left(record, jobs, launcher), stop.status) from None
    results = [one.return_value for batch in batches for one in batch]
    _show(results)
    failures = [result for result in results if "error" in result]
    if failures:
        kind = UserError if all(result["bad_input"] for result in failures) else GameError
        raise kind(f"{len(failures)} of {len(results)} jobs failed, as shown above.")
    folder = Path(os.path.commonpath([result["path"].parent for result in results]))
    print(f"The runs are in {folder}")
    return {"path": folder, "runs": results}


def _folder(config: DictConfig, command: Sequence[str]) -> tuple[MultirunRecord, str]:
    """Its record, and `hydra.sweep.dir` for its jobs, which may each resolve it in their way."""
    if config.run_dir is None and composing.folder_of(config.hydra.sweep) is not None:
        written: Any = OmegaConf.to_container(config.hydra.sweep)
        place = NOW.sub(lambda now: time.strftime(now[1]), str(written["dir"]))
        config.hydra.sweep.dir = place
        return MultirunRecord(Path(config.hydra.sweep.dir).absolute()), place
    given = None if config.run_dir is None else Path(config.run_dir).expanduser()
    record = MultirunRecord((given or run_folder.new_folder("multirun")).absolute())
    if not record.is_of(command):
        run_folder.require_unused(given or record.folder)
    return record, str(record.folder)


def _jobs(words: Sequence[str]) -> list[str]:
    """Each job's swept overrides, in the order in which Hydra numbers them."""
    parsed = [read_override(word, sweeping=True) for word in words]
    last = {one.get_key_element(): one for one in parsed}
    lists = [
        [f"{key.lstrip('+')}={text}" for text in one.sweep_string_iterator()]
        for key, one in last.items()
        if one.is_sweep_override()
    ]
    return [" ".join(point) for point in itertools.product(*lists)]


def _left(record: MultirunRecord, jobs: Sequence[str], launcher: str) -> str:
    """What a signal has left undone, and how to go on."""
    states = [record.state(number) for number in range(len(jobs))]
    lines = [
        terminal.printable(f"Job {number} {'is unfinished' if state else 'never ran'}: {words}")
        for number, (words, state) in enumerate(zip(jobs, states, strict=True))
        if state != FINISHED
    ]
    if launcher == "submitit_slurm":
        lines.append("Slurm still has the jobs, and goes on with them unless you cancel them.")
    folder = files.shell_word("run_dir", record.folder)
    return "\n".join([*lines, f"Stopped and saved. Go on with: marl resume {folder}"])


def _check(words: Sequence[str]) -> None:
    """Refuse a bad key or value now, and not after the jobs ahead of it, or a night in a queue."""
    space = read_space(words)
    if space.intervals:
        raise UserError(
            f"{min(space.intervals)} is an interval, and -m takes lists. Use `marl sweep` for it."
        )
    if space.grid_size > MAX_TRIALS:
        raise UserError(
            f"{space.grid_size:,} jobs are over the limit of {MAX_TRIALS:,}. Give fewer values."
        )
    for point in space.probes():
        composing.compose(space.words(point))


def _job(record: MultirunRecord, again: bool, parent: int, config: DictConfig) -> dict[str, Any]:
    hydra: Any = HydraConfig.get()
    words = [word.lstrip("+") for word in hydra.overrides.task]
    print(f"Job {hydra.job.num}: {' '.join(words)}", flush=True)
    if os.getpid() != parent and hydra.runtime.choices["hydra/launcher"] == "joblib":
        # If Ctrl-C ended an idle worker, joblib would kill the others before they have saved.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with terminal.showing_notices(), record.running(hydra.job.num):
            return {"overrides": words} | _train(config, hydra, again)
    except Exception as error:
        reason = str(error) if isinstance(error, UserError | GameError) else traceback.format_exc()
        print(f"Job {hydra.job.num} failed: {reason}", file=sys.stderr, flush=True)
        return {"overrides": words, "error": reason, "bad_input": isinstance(error, UserError)}


def _train(config: DictConfig, hydra: Any, again: bool) -> dict[str, Any]:
    settings, launcher = composing.typed(config, hydra), hydra.runtime.choices["hydra/launcher"]
    shared = launcher in SIDE_BY_SIDE
    resources = sharing_the_machine(settings.resources) if shared else settings.resources
    settings = replace(settings, run_dir=hydra.runtime.output_dir, resources=resources)
    return vars(train(settings, progress=launcher != "joblib", again=again))


def _show(results: Sequence[dict[str, Any]]) -> None:
    """A launcher may have sent the jobs' own output to files."""
    shared = set.intersection(*(set(result["overrides"]) for result in results))
    rows = []
    for number, result in enumerate(results):
        if "error" in result:
            outcome = f"failed: {' '.join(result['error'].strip().splitlines()[-2:])}"
        else:
            score = result["metrics"].get("evaluation/score")
            outcome = "" if score is None else f"{score:.5g}"
        rows.append([number, " ".join(w for w in result["overrides"] if w not in shared), outcome])
    terminal.print_table(["job", "overrides", "evaluation/score"], rows)
