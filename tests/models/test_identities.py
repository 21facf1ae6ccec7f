"""A shared policy knows who it is, and plays with other numbers of agents and with strangers."""

import os

import numpy as np
import pytest
from in_process import planned, returns, train_small
from sharing_games import save_checkpoint

import marl
from marl.errors import Notice

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
SMALL_CNN = ("model.channels=[4]", "model.kernels=[4]", "model.strides=[4]", "algorithm.lr=0.002")


def game(name):
    return f"env.factory=games.unit_games:{name}"


def exported(cli, path, *words):
    onnxruntime = pytest.importorskip("onnxruntime")
    outcome = cli("export", f"checkpoint={path}", "trust=true", *words)
    assert outcome.status == 0, outcome.err
    return onnxruntime.InferenceSession("policy.onnx")


def test_agents_that_see_the_same_take_two_roles_by_default():
    assert returns(train_small(game("Doorway"), steps=2000), "greedy=true")["caller_0"] == 1


@pytest.mark.slow
def test_a_picture_shows_an_agent_who_it_is_also_in_an_export(cli):
    run = train_small(game("RollCall"), *SMALL_CNN, steps=1000)
    assert min(returns(run).values()) > 0.8
    given = {"observation": np.ones((2, 20, 20, 1), np.uint8), "legal": np.ones((2, 2), bool)}
    (actions,) = exported(cli, run.path).run(["action"], given | {"agent": np.array([1, 0])})
    assert actions.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ([game("Coin")], True),
        (["env=tictactoe"], True),
        ([game("Coin"), "model.agent_id=false"], False),
        ([game("Unison"), "model=deepsets"], False),
        ([game("Unison"), "model=deepsets", "model.agent_id=true"], True),
        ([game("Unison"), "algorithm=mat"], False),
        (["env=simple_spread"], False),
    ],
)
def test_a_policy_is_told_who_it_is_unless_its_agents_are_interchangeable(words, told):
    (spec,) = planned(*words)[0].policy_specs.values()
    assert spec.identified == told


def test_newcomers_take_the_trained_identities_in_turn_and_the_user_is_told():
    run = train_small(game("Coin"), steps=1000)
    with pytest.warns(Notice, match="never caller_3: it plays that seat as caller_1"):
        assert min(returns(run, "env.kwargs.agents=4", "greedy=true").values()) == 1
    with pytest.warns(Notice, match="tells 2 agents apart"):
        more = train_small(
            game("Coin"),
            "env.kwargs.agents=3",
            f"warm_start={run.path}",
            "trust=true",
            "algorithm.lr=1e-9",
            steps=16,
        )
    assert min(returns(more, "greedy=true").values()) == 1


def test_a_warm_start_from_a_policy_without_identities_keeps_its_network():
    save_checkpoint("plain", game("Coin"), "model.agent_id=false")
    (spec,) = planned(game("Coin"), "warm_start=plain", "trust=true")[0].policy_specs.values()
    assert not spec.identified


@pytest.mark.parametrize("model", ["deepsets", "gnn"])
def test_agents_that_talk_play_and_warm_start_in_any_number(model):
    run = train_small(game("Coin"), f"model={model}", steps=1000)
    for count in (1, 4):
        found = returns(run, f"env.kwargs.agents={count}", "greedy=true")
        assert list(found.values()) == [1] * count
    words = f"model={model}", "env.kwargs.agents=3", f"warm_start={run.path}", "trust=true"
    (warm,) = planned(game("Coin"), *words)[1].policies.values()
    assert warm.digest == marl.load(run.path, trust=True).contents.policies["caller"].digest


@pytest.mark.slow
def test_a_transformer_agrees_with_itself_but_never_sees_what_a_stranger_chose(cli):
    words = game("Unison"), "algorithm=mat", "algorithm.lr=0.002", "algorithm.entropy=0.1"
    run = train_small(*words, "env.teams={all:[caller_0,caller_1]}")
    assert returns(run)["caller_0"] > 0.9
    assert returns(run, f"players.caller_0={run.path}/.")["caller_0"] > 0.9
    for seat in ("caller_0", "caller_1"):
        assert 0.35 < returns(run, f"players.{seat}=random")["caller_0"] < 0.65

    given = {"observation": np.ones((400, 2, 2), np.float32), "legal": np.ones((400, 2, 2), bool)}
    given["present"] = np.ones((400, 2), bool)
    (probabilities,) = exported(cli, run.path).run(["probabilities"], given)
    drawn = np.random.default_rng(0).random((400, 2)) < probabilities[:, :, 0]
    assert (drawn[:, 0] == drawn[:, 1]).mean() > 0.9 and 0.1 < drawn.mean() < 0.9


@pytest.mark.slow
def test_a_transformer_with_mixed_actions_is_exported_for_more_agents(cli):
    save_checkpoint(
        "saved", game("CallAndBid"), "algorithm=mat", "env.teams={all:[caller_0,caller_1]}"
    )
    given = {"observation": np.ones((5, 3, 2), np.float32), "legal": np.ones((5, 3, 2), bool)}
    given["present"] = np.ones((5, 3), bool)
    action, mean = exported(cli, "saved", "agents=3").run(["action", "mean"], given)
    assert np.isin(action[..., 0], (3, 4)).all() and (action[..., 1] <= -70).all()
    assert action.shape == (5, 3, 2) and abs(mean.mean() + 71) < 3


@pytest.mark.slow
def test_an_export_takes_float64_where_float32_would_erase_the_signal(cli):
    session = exported(cli, train_small(game("Awkward"), steps=1500).path)
    given = {"observation": np.array([[1, 0, 2e9], [1, 0, 2e9 + 1]]), "agent": np.array([0, 1])}
    assert session.run(["action"], given | {"legal": np.ones((2, 2), bool)})[0].tolist() == [0, 1]


@pytest.mark.slow
def test_a_crowd_is_told_who_is_who_in_bits_unless_a_one_hot_is_asked_for():
    words = [game("Coin"), "env.kwargs.agents=130"]
    (spec,) = planned(*words)[0].policy_specs.values()
    (hot,) = planned(*words, "model.agent_id=true")[0].policy_specs.values()
    assert hot.observation.shape[0] - spec.observation.shape[0] == 130 - 8
    assert len({spec.identity_code(agent).tobytes() for agent in spec.agents}) == 130
    saved = marl.load(train_small(game("Coin"), "env.kwargs.agents=65", steps=16).path)
    assert saved.contents.policies["caller"].policy_spec.identity_code("caller_64").tolist() == [
        0
    ] * 6 + [1]
