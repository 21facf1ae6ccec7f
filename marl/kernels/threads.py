"""A kernel's rows, shared between threads. Each has a fixed share, so timing changes no result."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

# The multiplications that repay handing work to one more thread.
LEAST_WORK = 2**25
_own = threading.local()


def allow(count: int | None) -> None:
    """How many threads the kernels that this thread calls may use. None is as many as torch."""
    _own.count = count


def worth(work: int) -> int:
    return max(1, min(getattr(_own, "count", None) or torch.get_num_threads(), work // LEAST_WORK))


def run(job: Callable[[int], None], parts: int) -> None:
    # A pool that lasted would have lost its threads in a forked process.
    with ThreadPoolExecutor(parts - 1) as pool:
        others = pool.map(job, range(1, parts))
        job(0)
        list(others)
