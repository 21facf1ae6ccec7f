"""Lists of entities: how they are encoded, normalised and read, at any length."""

import os

import numpy as np
import pytest
import torch
from games.entity_games import Nearest
from gymnasium import spaces
from in_process import planned, returns, train_small
from sharing_games import save_checkpoint

import marl
from marl.envs.spaces import ObservationCodec

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
GAME = "env.factory=games.entity_games:Nearest"
ENTITIES = (GAME, "model=entities", "model.hidden=[16]")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    words = "env.kwargs.form=sequence", "algorithm=mappo", f"run_dir={tmp_path_factory.mktemp('a')}"
    return train_small(*ENTITIES, *words, "loggers=[]", steps=1500)


@pytest.mark.parametrize("form", ["box", "masked", "stacked"])
def test_what_was_learned_with_three_holds_with_more_and_in_another_form(run, form):
    words = f"env.kwargs.form={form}", "env.kwargs.count=8", "env.kwargs.agents=3", "greedy=true"
    assert min(returns(run, *words, "episodes=48").values()) > 0.9


def test_a_warm_start_with_longer_lists_plays_as_its_source(run):
    words = "env.kwargs.form=masked", "env.kwargs.count=9", f"warm_start={run.path}"
    _, start = planned(*ENTITIES, *words, "algorithm=mappo")
    source = marl.load(run.path).with_arguments(form="masked", count=9)
    warm = start.policies["a"]
    assert warm.policy_spec.observation.shape == (2 + 9 * 3 + 9 + 2,)
    played = source.player("a_0")._playing.policy.state_dict()
    assert all(
        np.array_equal(warm.arrays[name], played[name]) for name in played if "actor" in name
    )
    assert warm.arrays["normalizers.observation.each.1.count"] > 0


def test_a_sequence_is_padded_and_ends_with_its_mask():
    thing = spaces.Tuple([spaces.Discrete(2), spaces.Box(-5, 5, (1,))])
    codec = ObservationCodec(spaces.Sequence(thing), max_entities=3)
    assert codec.dtype == np.float32
    assert codec.encode([(1, [4]), (0, [-2])]).tolist() == [0, 1, 4, 1, 0, -2, 0, 0, 0, 1, 1, 0]
    assert codec.encode(()).tolist() == [0] * 12


def masked(count, seeds):
    env = Nearest("masked", count)
    return [env.reset(seed=seed)[0]["a_0"] for seed in seeds]


def encoded(observations):
    space = Nearest("masked", len(observations[0]["things"])).seen
    return torch.tensor(np.array([spaces.flatten(space, one) for one in observations])).float()


def test_rows_share_their_statistics_and_those_that_are_not_there_count_for_nothing():
    _, start = planned(*ENTITIES, "env.kwargs.form=masked", "model.agent_id=false")
    normalizer, seen = start.policies["a"].build().normalizers["observation"], masked(3, range(50))
    normalizer.update(encoded(seen))
    rows = np.concatenate([one["things"][one["things_mask"] == 1] for one in seen])
    found = normalizer(encoded(seen)).numpy()
    there = found[:, 11:].ravel() == 1
    wanted = (rows - rows.mean(0)) / rows.std(0)
    assert np.allclose(found[:, 2:11].reshape(-1, 3)[there], wanted, atol=1e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_neither_order_nor_padding_nor_what_is_not_there_changes_a_move(mode):
    words = "env.kwargs.form=masked", "model.agent_id=false", "model.rounds=2"
    saved, rng = marl.load(save_checkpoint("saved", *ENTITIES, *words)), np.random.default_rng(0)

    def features(observations):
        count = len(observations[0]["things"])
        policy = saved.with_arguments(count=count).player("a_0")._playing.policy
        with mode():
            return policy.actor_features(policy.normalize({"observation": encoded(observations)}))[
                0
            ]

    def scattered(one):
        places, rows = rng.permutation(5)[:3], rng.uniform(0, 1000, (7, 3))
        there = np.zeros(7, np.int8)
        rows[places], there[places] = one["things"], one["things_mask"]
        return one | {"things": rows, "things_mask": there}

    seen = masked(3, range(6))
    seen[0]["things_mask"][:] = 0
    assert torch.allclose(features(seen), features(list(map(scattered, seen))), atol=1e-5)
    fewer = [one | {"things_mask": one["things_mask"] * 0} for one in seen]
    assert not torch.allclose(features(seen)[1:], features(fewer)[1:], atol=1e-3)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["env.kwargs.form=sequence", "env.kwargs.count=200"], "env.max_entities is 64"),
        (["env.kwargs.name=others"], "things (any x 3), and here there are noise (2), others"),
    ],
)
def test_lists_that_do_not_fit_are_refused_in_play(run, refused, words, cause):
    assert cause in refused("evaluate", f"checkpoint={run.path}", *words)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([GAME, "env.kwargs.form=stacked", "env.max_entities=2"], "env.max_entities is 2"),
        (["env=rps", "model=entities"], "no observation of rps has one"),
        (
            ["env=simple_tag", "model=entities", "sharing=all", "env.kwargs.entities=false"],
            "has one",
        ),
        (["env=simple_adversary", "model=entities", "sharing=all"], "same entries and sizes"),
    ],
)
def test_what_cannot_be_read_is_refused(refused, words, cause):
    assert cause in refused("train", *words, "stop.env_steps=64")


def test_a_flat_policy_is_no_start_for_one_that_attends(refused):
    save_checkpoint("flat", GAME, "model.hidden=[16]")
    assert "another network" in refused("train", *ENTITIES, "warm_start=flat")


@pytest.mark.slow
def test_an_export_for_longer_lists_gives_the_players_chances(run):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = pytest.importorskip("onnxruntime")
    marl.export([f"checkpoint={run.path}", "env.kwargs.form=masked", "env.kwargs.count=6"])
    player = marl.load(run.path).with_arguments(form="masked", count=6).player("a_1")
    seen = masked(6, range(8))
    given = {"observation": encoded(seen).numpy(), "legal": np.ones((8, 2), bool)}
    session = onnxruntime.InferenceSession("policy.onnx")
    (found,) = session.run(["probabilities"], given | {"agent": np.ones(8, np.int64)})
    wanted = [player._playing.probabilities(player.turn(one, 0, None))[0] for one in seen]
    assert np.allclose(found, wanted, atol=1e-4)


def test_a_list_with_no_rows_is_read_as_one_whose_rows_are_not_there():
    weights = planned(*ENTITIES, "model.agent_id=false")[1].policies["a"]
    features = []
    for count in 0, 3:
        things, mask = spaces.Box(0, 9, (count, 3)), spaces.Box(0, 1, (count,))
        space = spaces.Dict(noise=spaces.Box(-1, 1, (2,)), things=things, things_mask=mask)
        policy = weights.reading(ObservationCodec(space)).build()
        seen = torch.tensor([[0.5, -1, *[7] * 3 * count, *[0] * count]])
        features.append(policy.actor_features(policy.normalize({"observation": seen}))[0])
    assert torch.equal(*features)
