import random
import sys
from functools import partial

import numpy as np
import pytest
from games.habit_games import Lamps, OnOneSimulator, draw_globally, printer
from games.habit_play import game_of, lamps, notices, verdict

import marl
from marl.envs.learnability import check_before_training
from marl.errors import GameError


def lamps_seen(make, seed, steps=40):
    batch, seen = game_of(make).batch(2, np.random.default_rng(seed)), []
    batch.reset(np.arange(2))
    for _ in range(steps):
        batch.step([np.zeros(2, int)] * 2)
        if batch.done.any():
            batch.reset(np.flatnonzero(batch.done))
        seen.append(batch.observations[0].argmax(axis=1).tolist())
    return seen


@pytest.mark.parametrize("source", ["random", "numpy", "torch"])
def test_one_seed_decides_a_game_that_draws_from_a_global_generator(source):
    draw = draw_globally(source)
    first = lamps_seen(lamps(draw=draw), 0)
    draw(None)
    assert first == lamps_seen(lamps(draw=draw), 0) != lamps_seen(lamps(draw=draw), 1)
    assert first[:20] != first[20:]
    assert verdict(lamps(draw=draw)) == (None, [])


def test_the_callers_global_generators_are_left_alone():
    before = random.getstate(), np.random.get_state()[1:3]
    lamps_seen(lamps(draw=draw_globally("random")), 0)
    lamps_seen(lamps(draw=draw_globally("numpy")), 0)
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1:3]), before)


def test_a_game_that_ignores_its_seed_is_warned_of():
    refusal, (warning,) = verdict(lamps(draw=lambda _: np.random.default_rng().integers(3, size=2)))
    assert refusal is None and "One seed will not give one run" in warning


def test_one_instance_for_all_copies_is_refused():
    env = Lamps()
    assert "same instance" in verdict(lambda: env)[0]


@pytest.mark.parametrize("seeded", [True, False])
def test_one_simulator_for_all_copies_is_refused(seeded):
    with pytest.raises(marl.UserError, match="share one simulator"):
        notices(check_before_training, game_of(partial(OnOneSimulator, seeded=seeded)))


@pytest.mark.parametrize(("way", "stream"), [("stdout", 0), ("stderr", 1), ("descriptor 1", 0)])
def test_all_that_a_game_prints_goes_where_it_was_sent(way, stream, capfd):
    assert not notices(lamps_seen, lamps(tell=printer(way)), 0)
    printed = capfd.readouterr()
    assert printed[stream].count("tick") >= 2 * 40 and not printed[1 - stream]


def test_an_exit_is_the_games_error():
    with pytest.raises(GameError, match=r"called sys\.exit\(0\)"):
        lamps_seen(lamps(press=lambda action: sys.exit(0)), 0)
