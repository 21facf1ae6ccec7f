"""How a learner uses the machine: the size of a block, the threads and the allocator.

None of it changes what is learned, but for rounding. `benchmarks/tricks.py` measures each.
"""

import ctypes
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

from marl.envs.spaces import is_picture
from marl.kernels import threads as kernel_threads
from marl.models.policy import Policy

T = TypeVar("T")
# A block's activations should stay in the cache, but small blocks keep the threads waiting for
# Python's lock. Gradients add up over a minibatch's blocks.
VECTORS_IN_BLOCK = 6400
BOARDS_IN_BLOCK = 512
PICTURES_IN_BLOCK = 128
# mallopt's parameters, and their values in bytes. The second is the largest that glibc accepts.
TRIM_THRESHOLD = (-1, 256 * 2**20)
MMAP_THRESHOLD = (-3, 32 * 2**20)


def block_rows(policy: Policy) -> int:
    """How many moves a network is run on at once."""
    shape = policy.policy_spec.observation.richest_shape
    if policy.exploration.is_cuda:
        return 2**16 if len(shape) == 1 else 2**12
    if len(shape) == 1:
        return VECTORS_IN_BLOCK
    return PICTURES_IN_BLOCK if is_picture(shape) else BOARDS_IN_BLOCK


def is_own(method: Callable[..., object], owner: str) -> bool:
    """Whether the class with this full name defines it, so that a kernel may stand in for it.

    It goes by the code's own name, which a wrapper cannot take over.
    """
    code = getattr(method, "__code__", None)
    return code is not None and f"{method.__module__}.{code.co_qualname}".startswith(f"{owner}.")


def side_by_side(jobs: Sequence[Callable[[], T]], threads: int, in_order: bool) -> list[T]:
    """Run jobs that share nothing, each on its own cores unless they must run `in_order`.

    Small networks gain little from several threads inside one operation.
    """
    if in_order or len(jobs) == 1 or threads == 1:
        torch.set_num_threads(threads)
        return [job() for job in jobs]

    def run(job: Callable[[], T]) -> T:
        torch.set_num_threads(max(1, threads // len(jobs)))
        # With no job left to wait its turn, a long one takes the cores that short ones leave.
        kernel_threads.allow(threads if len(jobs) <= threads else None)
        return job()

    return list(_pool(threads).map(run, jobs))


def keep_freed_memory() -> None:
    """Keep freed memory in the process, since every gradient step asks for the same again.

    By default glibc hands large blocks straight back to the system, and taking them again costs
    page faults.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting in (TRIM_THRESHOLD, MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(*setting)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)
