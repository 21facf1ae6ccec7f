import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from marl.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Programs that the tests start find `marl` beside this Python, and the tiny games in this folder.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
os.environ["PYTHONPATH"] = str(Path(__file__).parent)
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
# Two workers share the cores, so an idle thread must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# The key that seals runs is kept here, and not in the real home folder.
STATE = tempfile.TemporaryDirectory(prefix="marl-state-")
os.environ["XDG_STATE_HOME"] = STATE.name


def pytest_collection_modifyitems(items):
    """Files that start other processes take longest. They go first, so the workers end together."""
    slow = ("tests/rllib/", "tests/sweeps/", "tests/test_installing")
    items.sort(key=lambda item: not item.nodeid.startswith(slow))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Runs `marl WORDS...` in this process, which saves importing torch and Ray again."""

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must end with the short error for bad input, and gives that error."""

    def run(*words):
        outcome = cli(*words)
        lines = [line for line in outcome.err.splitlines() if not line.startswith("Note: ")]
        assert outcome.status == 2, outcome
        assert 1 <= len(lines) <= 2 and lines[0].startswith("Error: "), outcome.err
        return "\n".join(lines)

    return run
