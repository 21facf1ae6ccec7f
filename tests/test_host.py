"""A library call leaves its host's process as it found it."""

import logging
import os
import warnings

import pytest
import torch

import marl
from marl import host
from marl.rllib import ray_start

WORDS = ["env.factory=tiny_games:Cue", "algorithm.num_envs=8", "algorithm.batch_env_steps=64"]
WORDS += ["stop.env_steps=64", "evaluation.episodes=2", "resources.runners=0"]


def rays_warning_shows():
    try:
        warnings.warn_explicit("of Ray's", FutureWarning, "util.py", 1, module="ray.util")
    except FutureWarning:
        return True
    return False


@pytest.fixture
def call():
    """Calls a function in a process with settings of its own, and checks that they last."""
    ray_start.prepare()
    logger, threads = logging.getLogger("ray.rllib"), torch.get_num_threads()

    def checked(work, *args, **keys):
        folder, result = os.getcwd(), work(*args, **keys)
        assert (torch.get_num_threads(), logger.level, os.getcwd()) == (3, logging.INFO, folder)
        assert rays_warning_shows()
        return result

    warnings.filterwarnings("error", "of Ray's")
    logger.setLevel(logging.INFO)
    torch.set_num_threads(3)
    yield checked
    torch.set_num_threads(threads)
    logger.setLevel(logging.CRITICAL)


def test_training_and_evaluating_leave_the_process_alone_and_print_nothing(call, capfd):
    run = call(marl.train, WORDS, progress=False)
    call(marl.resume, run, ["stop.env_steps=128", "trust=true"], progress=False)
    call(marl.evaluate, run, episodes=2, trust=True)
    assert capfd.readouterr().out == ""


def test_each_call_on_an_rllib_algorithm_leaves_the_process_alone(call):
    algorithm = call(call(marl.rllib_config, WORDS).build_algo)
    for method in (algorithm.train, algorithm.evaluate, algorithm.stop):
        call(method)


def test_the_outermost_call_puts_things_back_even_if_it_fails(call):
    def fail():
        with pytest.raises(KeyError), host.restored():
            with host.restored():
                host.use_threads(2)
                host.silence("ray", "ray.rllib")
            assert torch.get_num_threads() == 2 and not rays_warning_shows()
            raise KeyError

    call(fail)
