"""How a policy reads bytes, pictures in either layout, and pictures inside a Dict."""

import pytest
import torch
from games.team_games import VIEWS
from in_process import planned, returns, sampler_for, train_small

import marl

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
GAME = "env.factory=games.team_games:Views"
NAMELESS = "model.agent_id=false"


def test_flags_in_bytes_and_a_picture_in_a_dict_are_learned():
    words = ["env.kwargs.names=[flags,camera]", "algorithm.lr=0.001", "model.features=32"]
    found = returns(train_small(GAME, *words, steps=900), "greedy=true", "episodes=16")
    assert list(found.values()) == [1] * 4


@pytest.mark.parametrize(
    ("view", "planes"),
    [("tiles", (2, 22, 22)), ("stack", (6, 21, 24)), ("board", (5, 8, 8)), ("camera", (3, 20, 20))],
)
def test_a_convolution_sees_the_picture_the_right_way_up(view, planes):
    run_spec, start = planned(GAME, f"env.kwargs.names=[{view}]", "model=cnn", NAMELESS)
    policy, seen = start.policies[view].build(), []
    first = next(layer for layer in policy.modules() if isinstance(layer, torch.nn.Conv2d))
    first.register_forward_hook(lambda _, given, result: seen.append(given[0]))
    sampler_for(run_spec, start, policies={view: policy}).sample(1)
    assert seen[0].shape[1:] == planes
    if view != "tiles":
        # A cue lights the left half of every row of every plane.
        lit = seen[0] > 0
        assert lit[..., 0].all() and lit[..., -1].any() and not lit[..., -1].all()


def test_small_integers_in_a_picture_of_bytes_reach_the_network_at_full_scale():
    run = train_small(GAME, "env.kwargs.names=[tiles]", "model.features=8", NAMELESS, steps=16)
    policy = marl.load(run.path, trust=True).contents.policies["tiles"].build()
    tiles = torch.tensor(VIEWS["tiles"][1](0))[None]
    assert policy.floats({"observation": tiles}, "observation").max() == 1


def test_a_central_critic_joins_channels_first_pictures_as_channels():
    run = train_small(GAME, "env.kwargs.names=[stack]", "algorithm=mappo", steps=16)
    assert run.metrics["learner/stack/value_loss"] > 0
    run_spec, _ = planned(GAME, "env.kwargs.names=[stack]", "algorithm=mappo")
    assert run_spec.policy_specs["stack"].state.network_shape == (21, 24, 12)
