"""Short ways to make a game of `habit_games`, to play it, and to hear what marl says of it."""

import warnings
from functools import partial

import numpy as np
from games.habit_games import Lamps

from marl import UserError, registry
from marl.config.env import EnvConfig
from marl.envs.check.checks import check
from marl.envs.game import Game
from marl.envs.learnability import check_before_training
from marl.errors import Notice


def game_of(make, recorded_teams=None, **config):
    """With `recorded_teams`, it is the game of an earlier release's run."""
    env = EnvConfig(factory=registry.register(make), **config)
    return Game(env, recorded_teams, tolerant=recorded_teams is not None)


def lamps(**changes):
    return partial(Lamps, **changes)


def notices(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*args, **kwargs)
    return [str(one.message) for one in caught if one.category is Notice]


def verdict(make, **config):
    """What training says, as (refusal or None, warnings), once `marl check` is seen to agree."""
    try:
        refusal, said = None, notices(check_before_training, game_of(make, **config))
    except UserError as error:
        refusal, said = str(error), []
    try:
        findings = check(game_of(make, **config), 12, 0)["findings"]
    except UserError as error:
        findings = [{"status": "failed", "detail": str(error)}]
    assert any(one["status"] == "failed" for one in findings) == (refusal is not None), findings
    assert sum(one["status"] == "warning" for one in findings) >= len(said)
    return refusal, said


def best_returns(game, choose=lambda seen, legal: seen.argmax(axis=1), size=3):
    """The raw and the training returns [A] of one episode of pressing the lamps that are lit."""
    batch = game.batch(size, np.random.default_rng(0))
    batch.reset(np.arange(size))
    raw, learned = np.zeros((2, *batch.rewards.shape))
    while not batch.done.all():
        batch.step(list(map(choose, batch.observations, batch.legal)))
        raw, learned = raw + batch.rewards, learned + batch.training_rewards
    assert (raw == raw[0]).all()
    return raw[0].tolist(), learned[0].tolist()
