"""How the kernels are compiled, for which processor, and where the result is kept."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.codegen import get_host_cpu_features

_FEATURES = (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)
# The floats in a vector register, and how many of those a product's inner loop is wide. Six rows of
# them have to fit in the registers, of which AVX-512 and NEON have 32 and the others 16.
_SHAPES = {"+avx512f": (16, 4), "+avx": (8, 2), "+sse2": (4, 2)}
LANES, VECTORS = next((s for f, s in _SHAPES.items() if f in _FEATURES.split(",")), (4, 4))

# Nothing here allocates, so Numba need not count references.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
inner = numba.njit(no_cpython_wrapper=True, **_OPTIONS)


def named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Give a closure a name of its own, which every one that is compiled needs.

    Cached code calls a function by its name and a count that differs between processes, so one
    closure could be called in place of another.
    """
    function.__qualname__ = name
    return function


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, when it is first called, or load it from the cache."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    # With nowhere to write, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual
    return compiled


def _cache_folder() -> Path:
    """One for each processor and source.

    Numba notices a change only in a kernel's own file, and unlike machines that compile into one
    folder at once can overwrite each other's code.
    """
    digest = hashlib.sha256(f"{numba.config.CPU_NAME} {_FEATURES}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("marl")
    return Path(root, f"kernels_{digest.hexdigest()[:16]}")
