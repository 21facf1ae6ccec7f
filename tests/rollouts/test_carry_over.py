"""Games in which the seed of a reset does not decide the episode."""

from contextlib import closing

import numpy as np
import pytest
from games import scored_games

from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.players.seating import Assignment, Scripted
from marl.rollouts.carry_over import CarryOver, examine, spread_copies
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest

CARRYING = [
    ("Seasons", {"by": "reset"}),
    ("Seasons", {"by": "ending"}),
    ("Seasons", {"by": "generator"}),
    ("SeededWhenBuilt", {}),
]


def game_of(name, kwargs):
    return Game(EnvConfig(factory=f"games.scored_games:{name}", kwargs=kwargs))


@pytest.mark.filterwarnings("ignore::marl.errors.Notice")
@pytest.mark.parametrize(("name", "kwargs"), CARRYING)
def test_every_evaluation_plays_the_episodes_of_a_plain_loop(name, kwargs):
    env, expected = getattr(scored_games, name)(**kwargs), np.zeros(40)
    for episode in range(40):
        env.reset(seed=episode)
        while env.agents:
            expected[episode] += env.step(dict.fromkeys(env.agents, 0))[1]["a_0"]
    seating = [[Assignment(dict.fromkeys(env.possible_agents, Scripted("random")))]]
    request = EvaluationRequest(seating, 40, 0)
    with closing(EpisodeRunner(game_of(name, kwargs))) as runner:
        assert runner.rounds(request) == range(1)
        for _ in range(2):
            assert runner.play(request).returns[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["Steps", "Errands", "errands_in_turns"])
def test_a_game_that_its_seed_decides_is_found_to_carry_nothing_over(name):
    assert examine(game_of(name, {}), 100) == CarryOver()


@pytest.mark.parametrize(("name", "kwargs"), [*CARRYING[:2], CARRYING[3]])
def test_the_copies_of_a_training_start_at_different_episodes(name, kwargs):
    game = game_of(name, kwargs)
    env = game.batch(12, np.random.default_rng(0))
    spread_copies(game, env, 12)
    env.reset(np.arange(12))
    places = [getattr(one, "day", None) or one.rng.random() for one in env.envs]
    assert len(set(places)) == 12
