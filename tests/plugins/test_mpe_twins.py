import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from marl.config.env import EnvConfig
from marl.envs.check.twin import twin_mismatch
from marl.envs.game import Game
from marl.envs.probe import random_actions
from marl.errors import Notice

SHARED = {"max_cycles": st.integers(1, 12), "continuous_actions": st.booleans()}
SIGHT = {
    "num_agent_neighbors": st.none() | st.integers(1, 5),
    "num_landmark_neighbors": st.none() | st.integers(1, 5),
    "radius": st.none() | st.floats(0.2, 2),
    "knn_mode": st.sampled_from(["compact", "masked"]),
}
STAGES = {"curriculum": st.booleans(), "terminate_on_success": st.booleans()}
RATIO = {"local_ratio": st.floats(0, 1)}
SIDES = {
    "num_good": st.integers(1, 3),
    "num_adversaries": st.integers(1, 3),
    "num_obstacles": st.integers(0, 3),
}
ARGUMENTS = {
    "simple_adversary": SIGHT | {"N": st.integers(1, 4), "dynamic_rescaling": st.booleans()},
    "simple_spread": SIGHT | STAGES | RATIO | {"N": st.integers(1, 4)},
    "simple_tag": SIGHT | STAGES | SIDES,
    "simple_push": SIGHT,
    "simple_reference": RATIO,
    "simple_speaker_listener": {},
}


def game(name, **kwargs):
    return Game(EnvConfig(name=name, kwargs=kwargs))


@pytest.mark.parametrize("name", ARGUMENTS)
@settings(max_examples=14, derandomize=True, deadline=None)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_twin_matches_mpe2_for_any_arguments(name, data, seed):
    kwargs = data.draw(st.fixed_dictionaries(SHARED | ARGUMENTS[name]))
    assert twin_mismatch(game(name, **kwargs), seed, size=2, steps=14) is None


class Steering:
    """Drives each agent at a target, to reach what random play seldom does."""

    def __init__(self, target):
        self.target, self.terminated, self.rewards = target, False, []

    def __call__(self, batch, rng):
        self.rewards.append(batch.rewards.copy())
        self.terminated |= batch.terminated.any()
        actions = np.zeros((len(batch.spec.agents), batch.size, 5), np.float32)
        for row, env in enumerate(batch.envs):
            world = env.unwrapped.world
            for index, agent in enumerate(world.agents):
                aim = self.target(world, index) - agent.state.p_pos - 0.4 * agent.state.p_vel
                x, y = 3 * aim
                actions[index, row] = np.clip([0, -x, x, -y, y], 0, 1)
        return list(actions)


def steered(name, target, **kwargs):
    policy, chosen = Steering(target), game(name, continuous_actions=True, **kwargs)
    assert twin_mismatch(chosen, 0, size=2, steps=40, policy=policy) is None
    return policy


def test_spread_twin_terminates_when_the_landmarks_are_covered():
    def own_landmark(world, index):
        return world.landmarks[index].state.p_pos

    assert steered("simple_spread", own_landmark, N=2, terminate_on_success=True).terminated


def test_spread_twin_charges_for_collisions():
    crowd = steered("simple_spread", lambda world, index: np.zeros(2), local_ratio=1.0)
    assert np.min(crowd.rewards) <= -1


def test_tag_twin_pays_for_a_catch_and_ends_on_it():
    hunt = steered(
        "simple_tag", lambda world, index: world.agents[-1].state.p_pos, terminate_on_success=True
    )
    assert hunt.terminated
    assert np.max(hunt.rewards) >= 10


def test_tag_twin_caps_speed_and_the_penalty_for_straying():
    def flight(world, index):
        return np.array([9.0, 0.0]) if index else world.landmarks[0].state.p_pos

    fled = steered("simple_tag", flight, num_adversaries=1, max_cycles=40)
    assert np.min(fled.rewards) == pytest.approx(-10)


def test_push_twin_matches_when_the_agents_collide():
    shove = steered("simple_push", lambda world, index: world.agents[1].goal_a.state.p_pos)
    assert np.max(np.array(shove.rewards)[1:, :, 1]) > -0.15


@pytest.mark.parametrize("name", ARGUMENTS)
def test_twin_starts_are_distributed_as_in_mpe2(name):
    chosen, env = game(name), game(name).make().unwrapped
    twin = chosen.twin(6000, np.random.default_rng(0))
    twin.reset(np.arange(twin.size))
    env.reset(seed=0)
    states = []
    for _ in range(1200):
        env.scenario.reset_world(env.world, env.np_random)
        states.append(env.state())
    expected, found = np.array(states), twin.state()
    assert ks_2samp(expected, found, method="asymp").pvalue.min() > 1e-4
    # Marginals alone would miss a goal that is always the first landmark, or shared draws.
    varying = expected.std(axis=0) > 1e-3
    wanted, given = (np.corrcoef(sample[:, varying].T) for sample in (expected, found))
    np.testing.assert_allclose(given, wanted, atol=0.13)


def test_tag_twin_keeps_obstacles_off_the_edge():
    twin = game("simple_tag").twin(2000, np.random.default_rng(0))
    twin.reset(np.arange(twin.size))
    seen = twin.observations[0]
    assert np.abs(seen[:, 2:4] + seen[:, 4:6]).max() == pytest.approx(0.9, abs=0.005)


def test_twin_is_decided_by_its_generator_and_keeps_its_arrays():
    states = []
    for seed in 0, 0, 1:
        twin = game("simple_tag").twin(4, np.random.default_rng(seed))
        held = list(twin.observations)
        twin.reset(np.arange(4))
        twin.step(random_actions(twin, np.random.default_rng(5)))
        states.append(np.concatenate(held, axis=1))
        np.testing.assert_array_equal(states[-1], twin.state())
    np.testing.assert_array_equal(states[0], states[1])
    assert not np.allclose(states[0], states[2])


def test_a_window_selects_the_reference_env(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with pytest.warns(Notice, match="cannot draw a window"):
        assert game("simple_push", render_mode="human").twin(1, np.random.default_rng(0)) is None
