"""What each speed trick is worth: python -m benchmarks.tricks [TRICK ...]

A workload takes turns with the trick on and off, and the ratio of an iteration's median times is
printed. Each turn has a fresh process, since the allocator's settings cannot be taken back. A trick
that is worth under 3% does not belong in marl.
"""

import multiprocessing
import sys
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from statistics import median
from typing import Any
from unittest import mock

import torch

import marl
from marl.algorithms import optimizer

TURNS, ITERATIONS = 5, 15
MPE = ["experiment=benchmark_mpe"]
REPLAY = ["env=simple_spread", "algorithm=qmix", "algorithm.warmup_env_steps=0"]
PIXELS = ["env=pong", "algorithm.num_envs=4", "algorithm.batch_env_steps=256"]


def plain_adam_step(self: Any, lr: float, max_grad_norm: float) -> torch.Tensor:
    """torch's own Adam and clipping, in place of `FlatAdam.step`."""
    parameters = [parameter for parameter, _ in self._views]
    if not hasattr(self, "plain"):
        self.plain = torch.optim.Adam(parameters, eps=optimizer.EPSILON)
    norm = torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm)
    self.plain.param_groups[0]["lr"] = lr
    self.plain.step()
    self.plain.zero_grad(set_to_none=False)
    return norm


def one_after_another(jobs: Any, threads: int, in_order: bool) -> list[Any]:
    torch.set_num_threads(threads)
    return [job() for job in jobs]


# For each trick: a workload that it is for, and the patches that switch it off.
TRICKS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "kernels": (MPE, {"marl.kernels.layers.ENABLED": False}),
    "fused_loss": (MPE, {"marl.algorithms.ppo.fused.applies": lambda *given: False}),
    "fused_q_loss": (REPLAY, {"marl.algorithms.q_learning.fused.applies": lambda *given: False}),
    "jobs_side_by_side": (MPE, {"marl.algorithms.speed.side_by_side": one_after_another}),
    "flat_adam": (REPLAY, {"marl.algorithms.optimizer.FlatAdam.step": plain_adam_step}),
    "blocks": (PIXELS, {"marl.algorithms.speed.PICTURES_IN_BLOCK": sys.maxsize}),
    "allocator": (MPE, {"marl.algorithms.speed.keep_freed_memory": lambda: None}),
}


def iteration_seconds(trick: str, on: bool) -> list[float]:
    """The times of the iterations after the first, which is a warm-up."""
    words, patches = TRICKS[trick]
    config = marl.rllib_config([*words, "evaluation.episodes=0", "resources.runners=0"])
    with ExitStack() as stack:
        for name, value in () if on else patches.items():
            stack.enter_context(mock.patch(name, value))
        algorithm = config.build_algo()
        stack.callback(algorithm.stop)
        algorithm.train()
        return timeit.repeat(algorithm.train, "gc.enable()", repeat=ITERATIONS, number=1)


def worth(trick: str) -> float:
    """An iteration's time without the trick, over its time with it."""
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for on in (True, False) * TURNS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds[on] += process.submit(iteration_seconds, trick, on).result()
    return median(seconds[False]) / median(seconds[True])


if __name__ == "__main__":
    for trick in sys.argv[1:] or TRICKS:
        print(f"{trick}: {worth(trick):.2f}x the time without it", flush=True)
