"""A library call leaves its host's process as it found it."""

import os
import subprocess
import sys

import pytest
import torch

from marl import host

PROGRAM = """
import logging, os, sys, warnings
import torch
import marl

def state():
    root = logging.getLogger()
    return {
        "threads": torch.get_num_threads(),
        "filters": list(warnings.filters),
        "showwarning": warnings.showwarning,
        "logging": (root.level, list(root.handlers), root.manager.disable),
        "silenced": logging.getLogger("ray.rllib").getEffectiveLevel() == logging.CRITICAL,
        "streams": (sys.stdout, sys.stderr, os.fstat(1).st_ino, os.fstat(2).st_ino),
        "folder": os.getcwd(),
    } | dict(os.environ)

def call(work, *args, **keys):
    before, result, after = state(), work(*args, **keys), state()
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    assert not changed, (work.__name__, changed)
    return result

torch.set_num_threads(3)
words = ["env.factory=tiny_games:Cue", "algorithm.num_envs=8", "algorithm.batch_env_steps=64"]
words += ["stop.env_steps=64", "evaluation.episodes=2", "resources.runners=0"]
run = call(marl.train, words, progress=False)
call(marl.resume, run, ["stop.env_steps=128", "trust=true"], progress=False)
call(marl.evaluate, run, episodes=2, trust=True)
algorithm = call(call(marl.rllib_config, words).build_algo)
for method in (algorithm.train, algorithm.evaluate, algorithm.stop):
    call(method)
"""


@pytest.mark.slow
def test_training_and_evaluating_change_nothing_of_the_process_and_print_nothing():
    fresh = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "RLLIB_", "TUNE_"))}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, capture_output=True, text=True, env=fresh, timeout=300)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_a_failed_call_puts_back_what_marl_set_and_keeps_what_the_user_set(monkeypatch):
    monkeypatch.setenv("USERS_OWN", "before")
    threads = torch.get_num_threads()
    with pytest.raises(KeyError), host.restored():
        with host.restored():
            host.use_threads(threads + 1)
            host.default_variable("MARLS_OWN", "1")
        assert (torch.get_num_threads(), os.environ["MARLS_OWN"]) == (threads + 1, "1")
        os.environ["USERS_OWN"] = "after"
        raise KeyError
    assert torch.get_num_threads() == threads
    assert (os.environ.get("MARLS_OWN"), os.environ["USERS_OWN"]) == (None, "after")
