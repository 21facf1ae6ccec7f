"""The kernels on other processors, and their cache. Each case needs a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
# Prints the vector's width, and how many kernels had to be compiled.
ONE_LAYER = """
import torch
from marl.kernels import compiling, layers, stack
linear, x = torch.nn.Linear(3, 70), torch.randn(200, 3)
torch.testing.assert_close(layers.dense(x, [linear], ["tanh"]), linear(x).tanh())
print(compiling.LANES, sum(stack.forward.stats.cache_misses.values()))
"""


def start(*words, **variables):
    command = [sys.executable, *words]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def said(process):
    out = process.communicate()[0]
    assert process.returncode == 0, out
    return out.split()


# LLVM takes the last word on a feature, and splits vectors that are too wide for what is left.
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
@pytest.mark.parametrize(
    ("features", "lanes"), [("-avx", "4"), ("+avx512f,-avx512f", "16")], ids=["NEON", "AVX-512"]
)
def test_another_processors_shapes_give_the_same_gradients(tmp_path, features, lanes):
    other = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    other["NUMBA_CACHE_DIR"] = str(tmp_path)
    tests = "-k", "autograds or learners_own_gradients"
    said(start("-m", "pytest", "-q", "-p", "no:cacheprovider", HERE, *tests, **other))
    assert said(start("-c", ONE_LAYER, **other)) == [lanes, "0"]


def test_processes_that_start_at_once_leave_a_cache_for_the_next(tmp_path):
    folder = {"NUMBA_CACHE_DIR": str(tmp_path)}
    together = [start("-c", ONE_LAYER, **folder) for _ in range(2)]
    assert "1" in [said(process)[1] for process in together]
    assert said(start("-c", ONE_LAYER, **folder))[1] == "0"


def test_they_run_with_nowhere_to_keep_a_cache(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert said(start("-c", ONE_LAYER, **nowhere))[1] == "1"
