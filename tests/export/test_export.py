import importlib.util
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy.special import softmax
from sharing_games import save_checkpoint

import marl
from marl.exporting.export import _paths
from marl.models.encoders import Mlp

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")

NOISE = "env.factory=sharing_games:Noise"
REMEMBERING = ("model.previous=true", "model.memory=8")
CASES = {
    "shared by unlike agents": (
        "uneven",
        "stochastic",
        ("sharing=all", "model=gru", "model.agent_id=true", *REMEMBERING),
    ),
    "masked values": ("masked", "q", ("model=resnet", "model.blocks=1", "model.planes=4")),
    "pictures": ("pictures", "stochastic", ("model=cnn", "model.features=16")),
    "gaussian": ("throttle", "stochastic", ("algorithm=mappo", "model=attention")),
    "deterministic": ("throttle", "deterministic", ("model=mlp", "model.agent_id=true")),
    "squashed": ("throttle", "squashed", ("model=lstm", *REMEMBERING)),
}


def masked_scores(scores, legal):
    return np.where(legal, scores[: len(legal)], -1e9)


def compare_over_an_episode(checkpoint, model, agent, head):
    """Feed the file as the docs say, and hold it to the checkpoint's own player."""
    session = onnxruntime.InferenceSession(model["path"])
    wanted = {one.name: one.shape[1:] for one in session.get_inputs()}
    env, player = checkpoint.make_env(), checkpoint.player(agent, greedy=True)
    policy, scores = player._playing.policy, []
    policy.action_head.register_forward_hook(lambda _, __, out: scores.append(out[0].numpy()))
    seen, done = env.observation_space(agent), env.action_space(agent)
    sizes = [done.n] if isinstance(done, spaces.Discrete) else getattr(done, "nvec", [])
    input_spec = {name: np.zeros(shape, np.float32) for name, shape in wanted.items()}
    input_spec["agent"] = np.array(model["agents"].index(agent))
    (observations, infos), rewards, actions = env.reset(seed=3), {agent: 0}, []
    while env.agents:
        observation = observations[agent]
        encoded = observation if len(seen.shape) == 3 else spaces.flatten(seen, observation)
        input_spec["observation"] = encoded.astype(
            np.uint8 if seen.dtype == np.uint8 else np.float32
        )
        input_spec["legal"] = infos[agent].get("action_mask", np.ones(sum(sizes), bool))
        results = session.run(None, {name: input_spec[name][None] for name in wanted})
        out = {name: rows[0] for name, rows in zip(model["outputs"], results, strict=True)}

        actions.append(player.act(observation, rewards[agent], infos[agent]))
        np.testing.assert_allclose(out["action"], actions[-1], atol=1e-4)
        if head == "q":
            expected = {"q_values": masked_scores(scores[-1], input_spec["legal"])}
        elif len(sizes):
            parts = np.split(masked_scores(scores[-1], input_spec["legal"]), np.cumsum(sizes)[:-1])
            expected = {"probabilities": np.concatenate([softmax(part) for part in parts])}
        elif head == "stochastic":
            expected = {"mean": scores[-1], "std": policy.log_std.detach().exp().numpy()}
        elif head == "squashed":
            expected = {"mean": scores[-1][:3], "std": np.exp(scores[-1][3:].clip(-5, 2))}
        else:
            expected = {}
        assert set(out) - {"action", "next_memory"} == set(expected)
        for name, values in expected.items():
            np.testing.assert_allclose(out[name], values, atol=1e-4)

        chosen = {other: env.action_space(other).sample() for other in env.agents}
        observations, rewards, _, _, infos = env.step(chosen | {agent: actions[-1]})
        input_spec["memory"] = out.get("next_memory")
        if "previous" in wanted:
            last = spaces.flatten(done, actions[-1]) if len(sizes) else np.tanh(out["mean"])
            input_spec["previous"] = np.float32([*last, rewards[agent]])
    assert len(actions) == 8 and np.ptp(scores, axis=0).max() > 1e-2


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_onnxruntime_plays_an_episode_as_the_policy_does(cli, case):
    kind, head, words = CASES[case]
    save_checkpoint("saved", NOISE, f"env.kwargs.kind={kind}", *words, head=head)
    outcome = cli("export", "checkpoint=saved", "trust=true", "output=result.json")
    assert (outcome.status, outcome.err) == (0, "")
    models = json.loads(Path("result.json").read_text())["models"]
    names = ["policy_bot_0.onnx", "policy_bot_1.onnx"] if kind == "uneven" else ["policy.onnx"]
    assert [model["path"] for model in models] == names
    assert [agent for model in models for agent in model["agents"]] == ["bot_0", "bot_1"]
    for model in models:
        assert str(Path(marl.__file__).parent).encode() not in Path(model["path"]).read_bytes()
        for agent in model["agents"]:
            compare_over_an_episode(marl.load("saved", trust=True), model, agent, head)


def test_output_may_name_the_model_and_seat_picks_one_policy(cli):
    save_checkpoint("saved", "env=matrix")
    assert cli("export", "checkpoint=saved", "seat=player_1", "output=to/it.onnx").status == 0
    assert os.listdir("to") == ["it.onnx"]
    properties = onnxruntime.InferenceSession("to/it.onnx").get_modelmeta().custom_metadata_map
    assert (properties["env"], properties["agents"]) == ("matrix", '["player_1"]')


def test_a_model_that_traces_wrongly_is_refused(refused, monkeypatch):
    save_checkpoint("saved", "env=rps")
    honest = Mlp.forward
    monkeypatch.setattr(Mlp, "forward", lambda *a: honest(*a) + torch.compiler.is_exporting())
    assert "onnxruntime gives another probabilities" in refused("export", "checkpoint=saved")
    assert os.listdir() == ["saved"]


def test_a_model_that_fixes_its_batch_size_is_refused(refused, monkeypatch):
    save_checkpoint("saved", "env=rps")
    honest = Mlp.forward
    monkeypatch.setattr(Mlp, "forward", lambda self, x: honest(self, x.reshape(len(x), -1)))
    assert "x.shape[0] in place of len(x)" in refused("export", "checkpoint=saved")
    assert os.listdir() == ["saved"]


def test_bad_input_is_refused(refused, monkeypatch):
    save_checkpoint("saved", "env=rps", "players.player_1=rock")
    assert "It trained player_0" in refused("export", "checkpoint=saved", "seat=player_1")
    assert "no .onnx file" in refused("export", "checkpoint=saved", "onnx=policy.json")
    assert "a file of the run" in refused("export", "checkpoint=saved", "onnx=saved/manifest.json")
    assert "only one" in refused("export", "checkpoint=saved", "onnx=a.onnx", "output=b.onnx")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert 'pip install "marl-arena[onnx]"' in refused("export", "checkpoint=saved")


def test_policy_names_stay_in_the_folder_and_apart():
    paths = _paths(Path("out/policy.onnx"), ["../../a", "___.._a", "b"])
    assert {path.parent for path in paths} == {Path("out")} and len(set(paths)) == 3


@pytest.mark.parametrize("word", ["model=gnn", "algorithm=mat"])
@pytest.mark.slow
def test_agents_that_talk_are_exported_together(cli, word):
    words = ["env=simple_spread", word, "algorithm.lr=0.1", "stop.env_steps=50", "run_dir=run"]
    marl.train([*words, "algorithm.num_envs=2", "evaluation.episodes=0"])
    assert cli("export", "checkpoint=run", "onnx=talk.onnx").status == 0
    checkpoint = marl.load("run")
    session, player = onnxruntime.InferenceSession("talk.onnx"), checkpoint.joint_player(0, True)
    for seed in range(4):
        seen = checkpoint.make_env().reset(seed=seed)[0]
        given = {"observation": np.stack(list(seen.values()))[None]}
        given |= {"legal": np.ones((1, 3, 5), bool), "present": np.ones((1, 3), bool)}
        assert session.run(["action"], given)[0].tolist() == [list(player.act(seen).values())]
