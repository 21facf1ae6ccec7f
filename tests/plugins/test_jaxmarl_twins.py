"""The twins of Overcooked and SMAX are JaxMARL's own games."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from marl.config.env import EnvConfig
from marl.envs.check.replay import difference, snapshot
from marl.envs.check.twin import twin_mismatch
from marl.envs.game import Game
from marl.envs.probe import random_actions
from marl.errors import Notice
from marl.players.seating import Assignment, Scripted
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    """JAX reads this as it is imported."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


def test_the_kitchen_twin_is_the_package_s_game_step_by_step():
    kwargs = {"task": "overcooked_coord_ring", "random_reset": True, "max_steps": 60}
    game, rng = Game(EnvConfig(name="jaxmarl", kwargs=kwargs)), np.random.default_rng(0)
    package, twin, rows = game.reference(64, rng), game.twin(64, rng), np.arange(64)
    paid = set()
    for batch in (package, twin):
        batch.call("set_shaping", 0.5)
    for _ in range(4):
        package.reset(rows)
        twin.reset(rows)
        for row in rows:
            twin.imitate(row, package)
        while not package.done.all():
            # Cooks who start with things in their hands, and often use them, meet every rule.
            actions = list(rng.choice(6, (2, 64), p=[0.15] * 4 + [0.05, 0.35]))
            package.step(actions)
            twin.step(actions)
            wanted, found = (snapshot(one, rows, stepped=True) for one in (package, twin))
            assert difference(wanted, found) is None
            paid |= set(twin.training_rewards.ravel())
    assert paid >= {0, 1.5, 2.5, 20}
    # Evaluation stays with the package.
    runner, played = EpisodeRunner(game), []
    runner.watch = lambda stepper: played.append(type(stepper.env))
    runner.play(
        EvaluationRequest(
            [[Assignment(dict.fromkeys(game.spec.agents, Scripted("random")))]], 64, 0
        )
    )
    assert played == [type(package)]


def charging(batch, rng):
    """Allies shoot the first enemy that they can, and otherwise mostly walk east."""
    liking = np.array([1, 1.6, 1, 1, 1, *range(batch.legal[0].shape[1], 5, -1)])
    return [((rng.random(legal.shape) + liking) * legal).argmax(axis=1) for legal in batch.legal]


@pytest.mark.parametrize(
    "kwargs",
    [
        {"task": "smax_2s3z"},
        {
            "task": "smax_3s_vs_5z",
            "max_steps": 24,
            "see_enemy_actions": False,
            "won_battle_bonus": 3,
        },
    ],
    ids=lambda kwargs: kwargs["task"],
)
def test_the_battle_twin_is_the_package_s_game_step_by_step(kwargs):
    game, ends = Game(EnvConfig(name="jaxmarl", kwargs=kwargs)), set()

    def policy(batch, rng):
        ended = batch.done.nonzero()[0]
        if len(ended):
            won = batch.metrics(ended)["win_rate"]
            ends.update(zip(won.tolist(), batch.truncated[ended, 0].tolist(), strict=True))
        # Those who wander meet the walls.
        wandering = np.arange(batch.size) % 4 == 0
        both = random_actions(batch, rng), charging(batch, rng)
        return [np.where(wandering, *pair) for pair in zip(*both, strict=True)]

    assert twin_mismatch(game, 0, size=32, steps=200, policy=policy) is None
    assert ends >= {(0, False), (0, True) if "max_steps" in kwargs else (1, False)}


def test_the_battle_twin_s_own_draws_give_the_package_s_returns():
    game, rng = (
        Game(EnvConfig(name="jaxmarl", kwargs={"task": "smax_2s3z"})),
        np.random.default_rng(0),
    )
    found = []
    for batch in (game.reference(32, rng), game.twin(32, rng)):
        batch.reset(np.arange(32))
        paid, episodes = np.zeros(32), []
        while len(episodes) < 300:
            batch.step(charging(batch, rng))
            paid += batch.rewards[:, 0]
            episodes += paid[batch.done].tolist()
            paid[batch.done] = 0
            batch.reset(batch.done.nonzero()[0])
        found.append(episodes)
    assert ks_2samp(*found).pvalue > 0.01


def test_a_map_that_draws_its_units_is_played_on_the_package():
    with pytest.warns(Notice, match="does not draw units"):
        assert not Game(EnvConfig(name="jaxmarl", kwargs={"task": "smax_smacv2_5_units"})).has_twin
