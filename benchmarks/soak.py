"""What long jobs rely on: `python -m benchmarks.soak [faults memory runners sweep] [--quick]`.

All but `faults` are timed, and need a quiet machine with two cores or more.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil

from benchmarks.soak_faults import faults
from marl.checkpoints import run_folder
from marl.composition import compose
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback

# What was measured beside its target, and whether it meets it.
Finding = tuple[str, bool]


def memory(folder: Path, quick: bool) -> list[Finding]:
    """Ten times a short run, with a remote runner. The first tenth is the warm-up."""
    from marl.training.running import train

    short, own = 2 if quick else 15, psutil.Process()
    sizes: dict[int, list[tuple[int, int]]] = {tenth: [] for tenth in range(10)}
    rates: dict[int, list[float]] = {tenth: [] for tenth in range(10)}

    class Gauge(Callback):
        def on_iteration(self, run: ActiveRun, metrics: dict[str, float]) -> None:
            tenth = min(9, int(10 * run.completed))
            rates[tenth].append(metrics["steps_per_second"])
            if len(rates[tenth]) % 5 == 1:
                others = sum(map(_resident, own.children(recursive=True)))
                sizes[tenth].append((_resident(own), others))

    words = ["env=simple_adversary", "resources.runners=1", f"stop.minutes={10 * short / 60}"]
    words += ["evaluation.episodes=1"] if quick else []
    run = train(compose([*words, f"run_dir={folder / 'run'}"]), [Gauge()], progress=False)
    warm = [tenth for tenth in range(1, 10) if rates[tenth]]
    findings = []
    for index, name in enumerate(("the command", "Ray and the runner")):
        first, last = (statistics.median(s[index] for s in sizes[t]) for t in (warm[0], warm[-1]))
        text = f"memory of {name}: {first / 2**20:,.0f} MB to {last / 2**20:,.0f} MB"
        findings.append(
            (f"{text}, {last / first - 1:+.1%} (target: under 10%)", last < 1.1 * first)
        )
    early, late = (
        statistics.median(rate for tenth in part for rate in rates[tenth])
        for part in (warm[:3], warm[-3:])
    )
    text = f"throughput over 10 x {short} s ({run.env_steps:,} env steps): {early:,.0f} steps/s to"
    text += f" {late:,.0f}, {late / early:.2f}x (target: holds, taken as 0.9x or more)"
    return [*findings, (text, late >= 0.9 * early)]


def runners(folder: Path, quick: bool) -> list[Finding]:
    """Sampling alone, from sending the weights to holding the rollouts, for the same batch."""
    from marl.envs.game import Game
    from marl.rllib.building import algorithm_config
    from marl.training.new_run import new_run

    words = ["env=entombed_cooperative"]
    words += ["algorithm.num_envs=2", "algorithm.batch_env_steps=64"] if quick else []
    with ExitStack() as stack:
        algorithms = {}
        for count in (1, 2):
            config = compose([*words, f"resources.runners={count}"])
            run_spec = new_run(config, Game(config.env))[0]
            algorithms[count] = algorithm_config(run_spec).build_algo()
            stack.callback(algorithms[count].stop)
            _sample(algorithms[count])
        steps, seconds = {1: 0, 2: 0}, {1: 0.0, 2: 0.0}
        # They take turns, so that a change in the machine's speed reaches both.
        while sum(seconds.values()) < (2 if quick else 55):
            for count, algorithm in algorithms.items():
                began = time.perf_counter()
                steps[count] += _sample(algorithm)
                seconds[count] += time.perf_counter() - began
    one, two = (steps[count] / seconds[count] for count in (1, 2))
    text = f"Entombed: one runner samples {one:,.0f} env steps/s and two {two:,.0f}"
    return [(f"{text}, {two / one:.2f}x (target: 1.7x or more)", two >= 1.7 * one)]


def sweep(folder: Path, quick: bool) -> list[Finding]:
    """The whole command, against the runs' own `seconds`, which leave out evaluation and saving."""
    words = ["algorithm.lr=5e-4,1e-3,2e-3,4e-3"]
    words += ["stop.minutes=0.03", "evaluation.episodes=1"] if quick else ["stop.minutes=1"]
    words += [] if quick else ["algorithm.entropy=0.003,0.01,0.03"]
    words += ["env=simple_adversary", f"run_dir={folder / 'sweep'}", f"output={folder / 'out'}"]
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "marl", "sweep", *words], check=True, stdout=subprocess.DEVNULL
    )
    took = time.perf_counter() - began
    result = json.loads((folder / "out").read_text())
    trials, at_once = result["trials"], result["parallel"]
    own = sum(run_folder.read_metrics(Path(trial["runs"][0]))[-1]["seconds"] for trial in trials)
    ratio = took / (own / at_once)
    text = f"{len(trials)} trials, {at_once} at once, trained for {own:.0f} s and took {took:.0f} s"
    finished = all(trial["state"] == "finished" for trial in trials)
    return [(f"{text}, {ratio:.2f}x (target: 1.3x or less)", finished and ratio <= 1.3)]


def _sample(algorithm: Any) -> int:
    return sum(sample.env_steps for sample in algorithm.sample())


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def main() -> int:
    # The sweep starts a Ray of its own, so it goes before those that start one here.
    checks = {check.__name__: check for check in (faults, sweep, memory, runners)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(checks)}; all by default")
    parser.add_argument("--quick", action="store_true", help="only prove that they run")
    given = parser.parse_args()
    if strays := set(given.names) - set(checks):
        parser.error(f"unknown: {', '.join(sorted(strays))}")
    met = True
    for name, check in checks.items():
        if name in (given.names or checks):
            with tempfile.TemporaryDirectory(prefix="marl-soak-") as folder:
                for text, good in check(Path(folder), given.quick):
                    print("quick " if given.quick else "met   " if good else "MISSED", text)
                    met &= good or given.quick
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
