"""Strikes runs with faults at random moments, and checks each after. Part of `benchmarks.soak`."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import yaml

from benchmarks.soak_game import FAULT, STRUCK
from marl.checkpoints import finding, reading, run_folder
from marl.cli.main import main
from marl.training import watchdog

BATCH = 64
SHARED = [
    "env.factory=benchmarks.soak_game:Duel",
    "callbacks=[benchmarks.soak_game:Count]",
    "algorithm.num_envs=8",
    f"algorithm.batch_env_steps={BATCH}",
    f"evaluation.every_env_steps={4 * BATCH}",
    "evaluation.episodes=8",
    "evaluation.max_episode_steps=20",
    "resources.threads=1",
    "stop.env_steps=1e9",
]
PPO = ["algorithm.epochs=1", "algorithm.minibatches=1"]
RUNS = {
    "league": ["competition=league", f"competition.every_env_steps={5 * BATCH}", *PPO],
    "replay": ["algorithm=iql", f"algorithm.warmup_env_steps={BATCH}", "checkpoints.replay=true"],
    "recurrent": ["algorithm=mappo", "model=gru", *PPO],
}
SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
# These end when they are sent SIGTERM.
STALLS = ("hangs", "hangs in C", "slow evaluation")
# The run goes on through these.
SURVIVED = ("endless", "runner hangs")
# After these nothing can be saved. After any other, every logged iteration must be.
SUDDEN = {"SIGKILL": -signal.SIGKILL, "aborts": -signal.SIGABRT, "damaged": -signal.SIGKILL}
FAILURES = {"raises": 1, "exits": 1, "nan": 2}
# These strike while a resume starts, and while a new run writes its step 0.
EARLY = ("SIGKILL at the start", "SIGTERM at the start", "SIGKILL at step 0", "SIGTERM at step 0")
# "runner hangs" starts Ray, so it is dealt once and not in every round.
ROUND = (*SIGNALS, *STALLS, "endless", *SUDDEN, "SIGKILL", *FAILURES, *EARLY)
PATIENCE_SECONDS = 300


def faults(folder: Path, quick: bool) -> list[tuple[str, bool]]:
    """Commands are forked with their imports done, so that each fault finds one at work."""
    multiprocessing.set_forkserver_preload(
        [
            "marl.cli.hydra_app",
            "marl.training.running",
            "marl.algorithms.ppo.learner",
            "marl.algorithms.q_learning.learner",
            "marl.training.loggers.tensorboard",
            "marl.rllib.batched_algorithm",
            __name__,
        ]
    )
    rng = random.Random(0)
    kinds = ["SIGKILL", "raises", "SIGTERM"] if quick else list(ROUND * 5)[:99]
    rng.shuffle(kinds)
    kinds += [] if quick else ["runner hangs"]
    runs = [SoakedRun(folder / name, words, rng) for name, words in RUNS.items()]
    lost = Counter[str]()
    for index, kind in enumerate(kinds):
        lost[kind] += runs[index % len(runs)].strike(kind)
        print(f"{index + 1} of {len(kinds)}: {kind}", file=sys.stderr, flush=True)
    steps = sum(run.finish() for run in runs)
    redone = ", ".join(f"{count} after {kind}" for kind, count in lost.items() if count)
    text = (
        f"{len(kinds)} faults of {len(lost)} kinds in {len(runs)} runs ({steps:,} env steps, "
        f"{sum(run.in_a_save for run in runs)} inside a save): nothing lost beyond the last "
        f"checkpoint. Iterations done again: {redone or 'none'}"
    )
    return [(text, True)]


class SoakedRun:
    """A run that is resumed for each fault."""

    def __init__(self, folder: Path, words: list[str], rng: random.Random) -> None:
        folder.mkdir()
        self._folder, self._path, self._rng = folder, folder / "run", rng
        self._train = ["train", *SHARED, *words, f"env.kwargs.folder={folder}"]
        self._kind, self.in_a_save = "no fault", 0
        self._start([*self._train, f"stop.env_steps={BATCH}"], self._path)
        self._require(self._status() == 0, "the run did not begin")

    def strike(self, kind: str) -> int:
        """Gives the number of logged iterations that will have to be done again."""
        self._kind, before = kind, self._saved()
        if kind.endswith("at step 0"):
            return self._strike_step_0(kind.split()[0])
        # A sudden end is to fall inside saves too. Any other must not lean on a periodic save.
        period = self._rng.choice([1, 3 * BATCH]) if kind in SUDDEN else 10**9
        words = ["stop.env_steps=1e9", f"checkpoints.every_env_steps={period}"]
        words += ["resources.runner_timeout_seconds=30"]
        self._resume(*words, f"resources.runners={int(kind == 'runner hangs')}")
        if kind in EARLY:
            self._process.join(self._rng.uniform(0, 0.3))
        else:
            # The log is rewound before it grows, so wait for a line beyond all the old ones.
            self._wait_for_lines(self._rng.randint(2, 6))
            self._process.join(self._rng.uniform(0, 0.05))
        self._inflict(kind.removesuffix(" at the start"))
        status = self._status()
        wanted = (SUDDEN | FAILURES).get(kind, 128 + getattr(signal, kind, signal.SIGTERM))
        self._require(status == wanted or kind in EARLY, f"the status was {status}, not {wanted}")
        self.in_a_save += any((self._path / finding.CHECKPOINTS).glob(f".*{run_folder.PARTIAL}"))
        saved, logged = self._checked(), self._logged()
        self._require(saved >= before, f"the latest checkpoint went back from {before} to {saved}")
        if kind not in (*SUDDEN, *EARLY):
            self._require(saved == logged, f"{logged} steps were logged, and only {saved} saved")
        if kind == "damaged":
            saved = self._damage_and_recover()
        return (logged - saved) // BATCH

    def finish(self) -> int:
        end = self._saved() + 2 * BATCH
        self._resume(f"stop.env_steps={end}", "resources.runners=0")
        self._require(self._status() == 0 and self._checked() == end, "a resume did not finish")
        return end

    def _inflict(self, kind: str) -> None:
        if kind.startswith("SIG") or kind == "damaged":
            os.kill(self._process.pid, getattr(signal, kind, signal.SIGKILL))
            return
        (self._folder / "draft").write_text(kind)
        (self._folder / "draft").replace(self._folder / FAULT)
        self._until((self._folder / STRUCK).exists)
        if kind in SURVIVED:
            self._wait_for_lines(6)
        if kind in (*STALLS, *SURVIVED):
            os.kill(self._process.pid, signal.SIGTERM)

    def _strike_step_0(self, name: str) -> int:
        """Afterwards the folder can be resumed, or else used for a new run."""
        path, end = self._folder / "new", f"stop.env_steps={BATCH}"
        self._start(self._train, path)
        self._until((path / run_folder.LOCK).exists, pause=0.0002)
        self._process.join(self._rng.uniform(0, 0.01))
        os.kill(self._process.pid, getattr(signal, name))
        self._status()
        words = ["resume", "trust=true"] if finding.checkpoints_of(path) else self._train
        self._start([*words, end], path)
        self._require(self._status() == 0, "the folder could be neither resumed nor used again")
        shutil.rmtree(path)
        return 0

    def _damage_and_recover(self) -> int:
        *_, whole, latest = finding.checkpoints_of(self._path)
        file = self._rng.choice(sorted(latest.iterdir()))
        file.write_bytes(file.read_bytes()[: self._rng.randrange(file.stat().st_size - 1)])
        end = finding.steps_of(whole) + BATCH
        self._resume(f"stop.env_steps={end}")
        self._require(self._status() == 0 and self._checked() == end, "resume did not fall back")
        return end - BATCH

    def _checked(self) -> int:
        """The latest checkpoint's step, if every checkpoint loads and the log is whole."""
        for checkpoint in finding.checkpoints_of(self._path):
            contents, state = reading.read(checkpoint, True), reading.read_state(checkpoint)
            if contents.record.progress.env_steps:
                config = contents.record.config
                self._require("training" in state, f"{checkpoint} has no optimiser")
                self._require(("replay" in state) == config["checkpoints"]["replay"], "no buffer")
                league = config["competition"]["name"] != "none"
                self._require(bool(contents.members) == league, "the league is gone")
        rows = run_folder.read_metrics(self._path)
        counts = [(row["env_steps"], row.get("count", 0)) for row in rows]
        whole = counts == [(count * BATCH, count) for count in range(len(rows))]
        self._require(whole, "the log has a gap or a repeat, or the callback lost count")
        self._require(self._logged() >= self._saved(), "the log ends before the checkpoint")
        config = yaml.safe_load((self._path / run_folder.CONFIG).read_text())
        self._require("ray" in config, "config.yaml is cut short")
        return self._saved()

    def _saved(self) -> int:
        return finding.steps_of(finding.checkpoints_of(self._path)[-1])

    def _logged(self) -> int:
        return int(run_folder.read_metrics(self._path)[-1]["env_steps"])

    def _wait_for_lines(self, count: int) -> None:
        wanted = self._logged() + count * BATCH
        self._until(lambda: self._logged() >= wanted)

    def _resume(self, *words: str) -> None:
        self._start(["resume", "trust=true", *words], self._path)

    def _start(self, words: list[str], path: Path) -> None:
        for name in (FAULT, STRUCK):
            (self._folder / name).unlink(missing_ok=True)
        self._process = multiprocessing.get_context("forkserver").Process(
            target=_command, args=([*words, f"run_dir={path}"], self._folder / "output")
        )
        self._process.start()

    def _until(self, condition: Callable[[], bool], pause: float = 0.02) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self._require(self._process.is_alive() or condition(), "the command ended by itself")
            self._require(time.monotonic() < deadline, "the command is stuck")
            time.sleep(pause)

    def _status(self) -> int | None:
        self._process.join(PATIENCE_SECONDS)
        self._require(not self._process.is_alive(), "the command did not end")
        return self._process.exitcode

    def _require(self, condition: bool, fault: str) -> None:
        if not condition:
            self._process.kill()
            output = (self._folder / "output").read_text()[-2000:]
            raise SystemExit(f"{output}MISSED faults: {self._folder.name}, {self._kind}: {fault}")


def _command(words: list[str], output: Path) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    watchdog.GRACE_SECONDS = 1
    with output.open("w") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)

    sys.exit(main(words))
