"""A built RLlib algorithm, for tests that look inside training."""

from contextlib import contextmanager

import marl
from marl.rllib.building import Players, algorithm_config


@contextmanager
def built(config):
    algorithm = config.reporting(keep_per_episode_custom_metrics=True).build_algo()
    try:
        yield algorithm
    finally:
        algorithm.stop()


def algorithm_of(run_spec, frozen=()):
    return built(algorithm_config(run_spec, Players(frozen)))


def algorithm_for(*words):
    return built(marl.rllib_config(words))
