"""What `marl train env=NAME` shows a newcomer."""

import re

import pytest

from marl.composition import compose, experiments
from marl.envs.game import Game

SHORT = ("algorithm.num_envs=32", "algorithm.batch_env_steps=480", "resources.threads=1")


def advice(*words):
    config = compose(words)
    return Game(config.env).plugin.advice(config)


@pytest.mark.parametrize("game", ["rps", "othello", "entombed_cooperative"])
def test_a_run_that_will_not_learn_names_recipes_that_need_no_such_note(game):
    recipes = re.findall(r"experiment=(\w+)", advice(f"env={game}"))
    assert recipes and set(recipes) <= set(experiments.available())
    assert not any(advice(f"experiment={recipe}") for recipe in recipes)


def test_the_key_that_rps_advises_makes_its_score_rise(cli):
    first = cli("train", "env=rps", *SHORT, "stop.env_steps=1", "evaluation.episodes=1")
    (key,) = re.findall(r"players\.\w+=\w+", first.err)
    words = "stop.env_steps=6000", "algorithm.lr=0.01", "evaluation.times=1"
    second = cli("train", "env=rps", *SHORT, key, *words)
    now, untrained = re.findall(r"score (\S+) \(from (\S+)\)", second.out)[-1]
    assert float(now) > 10 > 2 > float(untrained) and "Note" not in second.err


def test_opposed_teams_are_shown_apart_against_random_play(cli):
    words = "stop.env_steps=1", "evaluation.episodes=2"
    out = cli("train", "env=simple_adversary", *SHORT, *words).out
    assert re.search(r"against random: adversary -\S+ \(from -\S+\), agent \S+ \(from \S+\)", out)
