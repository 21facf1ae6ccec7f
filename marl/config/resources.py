"""The settings for processes and devices, and the cores and memory that this process may use."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import psutil

from marl.config.validation import Positive, Range

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")

Runners = Annotated[int, Range(0, 1024)]


@dataclass(frozen=True)
class Resources:
    """The processes, threads and GPUs of a run."""

    runners: Runners | Literal["auto"] = "auto"
    """Remote processes that sample; 0 samples in this one. With auto this process samples, and
    others join it if they make the run faster."""
    auto_runners: Runners | None = None
    """How many joined it under auto. A run records its choice here; give it to repeat that."""
    evaluation_runners: Runners = 0
    """Remote processes that evaluate while training continues; 0 pauses training to evaluate."""
    learners: Annotated[int, Range(0, 64)] = 0
    """Remote data-parallel learners; 0 learns in this process."""
    gpus: Annotated[float, Range(0, 64)] = 0
    """GPUs in all, divided among the learners."""
    threads: Annotated[int, Range(1, 1024)] | None = None
    """Threads for each learner; null: its share of the cores, or of OMP_NUM_THREADS."""
    overlap: bool = False
    """Remote runners sample the next batch while the learner learns from this one."""
    runner_timeout_seconds: Positive = 600
    """A remote runner that takes longer than this over one batch is replaced."""
    learner_timeout_seconds: Annotated[float, Range(3, 1e6)] = 60
    """A remote learner with no sign of life for this long ends the run. An update may be longer."""

    @property
    def remote_runners(self) -> int:
        """The processes besides this one that sample."""
        return (self.auto_runners or 0) if self.runners == "auto" else self.runners

    @property
    def samples_locally(self) -> bool:
        """This process has a share of the copies of the game."""
        return not self.remote_runners or (self.runners == "auto" and not self.overlap)

    @property
    def samplers(self) -> int:
        """The processes among which the copies of the game are divided."""
        return self.remote_runners + self.samples_locally

    @property
    def learner_threads(self) -> int:
        return self.threads or max(1, thread_limit() // max(1, self.learners))


@dataclass(frozen=True)
class RayConfig:
    """The Ray cluster that remote processes run on."""

    address: str | None = None
    """A cluster to join, as HOST:PORT or auto; null starts a private Ray when one is needed."""


def cores() -> int:
    """How many cores this process may use, by its affinity, its cgroups and its Slurm job."""
    limits = [len(os.sched_getaffinity(0))] if hasattr(os, "sched_getaffinity") else []
    limits += _variables("SLURM_CPUS_PER_TASK") or _variables("SLURM_CPUS_ON_NODE")
    for quota, period in (
        *_cgroup_numbers("", "cpu.max"),
        *_cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ):
        limits.append(math.ceil(quota / period))
    return min([os.cpu_count() or 1, *limits])


def thread_limit() -> int:
    """How many cores to keep busy when the settings do not say."""
    return min([cores(), *_variables("OMP_NUM_THREADS")])


def memory_limit() -> int:
    """How many bytes this process may use, by the machine, its cgroups and its Slurm job."""
    megabytes = _variables("SLURM_MEM_PER_NODE") or [
        each * cores() for each in _variables("SLURM_MEM_PER_CPU")
    ]
    cgroups = [
        *_cgroup_numbers("", "memory.max"),
        *_cgroup_numbers("memory", "memory.limit_in_bytes"),
    ]
    limits = [size * 2**20 for size in megabytes] + [size for (size,) in cgroups]
    return min([psutil.virtual_memory().total, *limits])


def _variables(name: str) -> list[int]:
    """An environment variable's number, if it holds one above 0. OpenMP allows a list."""
    first = os.environ.get(name, "").split(",")[0].strip()
    return [int(first)] if first.isdecimal() and int(first) else []


def _cgroup_numbers(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in some files of this process's cgroup, and of each above it that sets them.

    Version 2 of cgroups has one tree, whose controller is "". No limit is "max" there, and -1 in
    version 1.
    """
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for folder in (own, *own.parents):
                files = [CGROUP_ROOT / controller / folder / name for name in names]
                if all(os.access(file, os.R_OK) for file in files):
                    words = [word for file in files for word in file.read_text().split()]
                    if all(word.isdecimal() for word in words):
                        yield [int(word) for word in words]
