import numpy as np
import pytest

import marl
from marl import Seat, Turn, UserError
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl_plugins.mpe.follower import Cover, Follower


def seated(agent="adversary_0", env="simple_adversary", kwargs=None, **options):
    game = Game(EnvConfig(name=env, kwargs=kwargs or {}))
    return game, Follower(Seat(game.spec, agent, 1, np.random.default_rng(0)), **options)


def resting_place(landmarks, agents, **kwargs):
    """Where the follower ends, from (0, 0.5), while the good agents stand still."""
    game, follower = seated(kwargs={"N": len(agents), **kwargs})
    twin, rows = game.twin(1, np.random.default_rng(0)), np.arange(1)
    twin.reset(rows)
    twin.landmarks[:, 0], twin.positions[:, 0] = landmarks, [0.5j, *agents]
    still = np.zeros((1, 5)) if kwargs.get("continuous_actions") else np.zeros(1, int)
    action = still
    for _ in range(25):
        twin.step([action] + [still] * len(agents))
        action = follower.act(Turn(rows, twin.observations[0], twin.rewards[:, 0], twin.legal[0]))
    return twin.positions[0, 0]


@pytest.mark.parametrize(
    ("landmarks", "agents", "kwargs", "expected"),
    [
        ([-1, 1], [-1, 1], {}, 0),
        ([-1, 1], [1, 1], {}, 1),
        ([-1, 1], [-1, 0], {}, -0.5),
        ([-1, 1, -1.5j], [1, -1.5j, -1], {}, -0.5j),
        ([-0.5, 1], [1, 1], {"num_landmark_neighbors": 1}, -0.5),
        ([-1, 1], [1, 1], {"num_landmark_neighbors": 3, "num_agent_neighbors": 3}, 1),
        ([-0.5, 2], [2, 2], {"radius": 1, "knn_mode": "masked"}, -0.5),
        ([-1, 1], [1, 1], {"radius": 0.1}, 0.5j),
    ],
)
@pytest.mark.parametrize(("continuous", "error"), [(False, 0.15), (True, 0.01)])
def test_the_follower_leans_to_the_covered_landmarks_that_it_sees(
    landmarks, agents, kwargs, expected, continuous, error
):
    place = resting_place(landmarks, agents, continuous_actions=continuous, **kwargs)
    assert abs(place - expected) < error


@pytest.mark.parametrize(
    ("seat", "message"),
    [
        ({"agent": "agent_0"}, "only the adversary"),
        ({"env": "simple_push"}, "only the adversary"),
        ({"sharpness": "high"}, "must be a number"),
        ({"sharpness": -1}, "at least 0"),
    ],
)
def test_what_the_follower_cannot_play_is_refused(seat, message):
    with pytest.raises(UserError, match=message):
        seated(**seat)


def test_the_shipped_agents_cover_both_landmarks():
    checkpoint = marl.load("trained:simple_adversary")
    env, gaps = checkpoint.make_env(), []
    players = {agent: checkpoint.player(agent, seed=0) for agent in ("agent_0", "agent_1")}
    for seed in range(20):
        observations, _ = env.reset(seed=seed)
        rewards = dict.fromkeys(players, 0.0)
        for player in players.values():
            player.reset()
        while env.agents:
            actions = {a: p.act(observations[a], reward=rewards[a]) for a, p in players.items()}
            observations, rewards, *_ = env.step(actions | {"adversary_0": 0})
        # Entries 2 to 5 of a good agent's observation are its offsets to the two landmarks.
        offsets = np.array([observations[agent][2:6].reshape(2, 2) for agent in players])
        gaps.append(np.linalg.norm(offsets, axis=2).min(axis=0).max())
    assert np.median(gaps) < 0.16


def test_the_shipped_agents_reach_the_goal_and_keep_their_adversary_from_it():
    result = marl.evaluate(["checkpoint=trained:simple_adversary", "episodes=200"])
    assert result["agents"]["agent_0"]["mean"] > 8.5
    assert result["metrics"]["success/agent"]["mean"] > 0.94
    assert result["metrics"]["success/adversary"]["mean"] < 0.25


def test_cover_stops_each_good_agent_on_its_own_landmark_though_it_is_overruled():
    game = Game(EnvConfig(name="simple_adversary", kwargs={"N": 4, "max_cycles": 40}))
    rng, rows = np.random.default_rng(0), np.arange(16)
    twin, players = (
        game.twin(16, rng),
        [Cover(Seat(game.spec, f"agent_{i}", 16, rng)) for i in range(4)],
    )
    twin.reset(rows)
    for step in range(40):
        actions = [np.zeros(16, int)]
        for i, player in enumerate(players, 1):
            actions.append(
                player.act(Turn(rows, twin.observations[i], twin.rewards[:, i], twin.legal[i]))
            )
            if step < 2:
                actions[i] = rng.integers(5, size=16)
                player.overrule(rows, actions[i])
        twin.step(actions)
    assert np.abs(twin.positions[1:] - twin.landmarks).max() < 0.16
    with pytest.raises(UserError, match="only a good agent"):
        Cover(Seat(game.spec, "adversary_0", 1, rng))
