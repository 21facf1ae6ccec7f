"""The examples of docs/methods.md, run from that page's text, and the hooks that they use."""

import importlib.util
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from in_process import learner_of, planned, sampler_for
from off_policy_games import QUICK

import marl
from marl.checkpoints import finding, reading

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "methods.md").read_text()
CODE = dict(re.findall(r"```python\n(?=# (\w+)\.py\n)(.*?)```", PAGE, re.DOTALL))
COMMANDS = {
    re.search(r"algorithm=(\w+)", line)[1]: shlex.split(line.replace("=tests/", f"={ROOT}/tests/"))
    for line in re.findall(r"^marl train (.*)", PAGE.replace("\\\n", ""), re.MULTILINE)
}
QUIET = ["evaluation.episodes=0", "resources.threads=1", "resources.runners=0", "loggers=[]"]


@pytest.fixture(autouse=True)
def the_examples(in_a_folder_of_its_own):
    for name, code in CODE.items():
        Path(f"{name}.py").write_text(code)


def evaluated(run):
    return marl.evaluate([f"checkpoint={run.path}", "episodes=200", "seed=7"])


def training_state(run):
    return reading.read_state(finding.find(run.path))["training"]


@pytest.mark.parametrize(
    ("name", "own"),
    [("rnd", "network/predictor/"), ("lagrangian", "network/cost/"), ("weighted", "/layers.")],
)
@pytest.mark.slow
def test_an_example_is_short_and_trains_resumes_and_exports(name, own):
    assert len(CODE[name].splitlines()) < 40
    small = ["algorithm.num_envs=4", "algorithm.batch_env_steps=64", "stop.env_steps=128"]
    replay = ["algorithm.warmup_env_steps=0", "algorithm.updates=2"] * (name == "weighted")
    run = marl.train([*COMMANDS[name], *QUIET, *small, *replay])
    before = training_state(run)
    marl.resume([f"run_dir={run.path}", "stop.env_steps=256"])
    after = training_state(run)
    weights = [key for key in before if key.startswith("network/") and own in key]
    assert weights and all(0 < abs(after[key] - before[key]).max() < 0.05 for key in weights)
    assert all(after[key] == 2 * before[key] > 0 for key in before if key.endswith("/steps"))
    if importlib.util.find_spec("onnxscript"):
        marl.export([f"checkpoint={run.path}", "onnx=own.onnx"])
        assert list(Path().rglob("*.onnx"))


def test_rnd_opens_a_lock_that_plain_ppo_does_not():
    curious, plain = (
        evaluated(marl.train([*COMMANDS["rnd"], *QUIET, *change]))["agents"]["picker"]["mean"]
        for change in ([], ["algorithm=ippo"])
    )
    assert curious > 2.5 and plain == 0


@pytest.mark.slow
def test_the_lagrangian_keeps_its_limit_and_earns_what_that_allows():
    result = evaluated(run := marl.train([*COMMANDS["lagrangian"], *QUIET]))
    assert b"debts" in training_state(run)["marl/attributes"].tobytes()
    assert result["metrics"]["cost"]["mean"] == pytest.approx(0.3, abs=0.02)
    assert result["agents"]["car_0"]["mean"] + result["agents"]["car_1"]["mean"] > 2 * 30 * 0.67


def test_a_cost_in_the_rewards_steers_ppo_and_leaves_the_reports_raw():
    """At 3 a unit, speeding pays only on a dry road, which is half of the 30 moves."""
    words = ["stop.env_steps=2e4", "algorithm.batch_env_steps=1024", "algorithm.num_envs=32"]
    result = evaluated(marl.train([*COMMANDS["careful"], *QUIET, *words, "algorithm.gamma=0.9"]))
    assert result["agents"]["car_0"]["mean"] == pytest.approx(15, abs=1.5)
    assert result["metrics"]["cost"]["mean"] < 0.13


class Contrary:
    def rewards(self, name, rollout):
        return -super().rewards(name, rollout)


def contrary(base, learner):
    return marl.AlgorithmPlugin.based_on(base, learner=type("Contrary", (Contrary, learner), {}))


contrary_iql, contrary_qmix = contrary("iql", marl.IQLLearner), contrary("qmix", marl.QMIXLearner)


@pytest.mark.parametrize("name", ["contrary_iql", "contrary_qmix"])
def test_a_replay_learner_learns_from_the_hook(name):
    game = ["env.factory=tiny_games:Cue", "env.teams={us:[a_0,a_1]}"]
    run = marl.train([f"algorithm={__file__}:{name}", *game, *QUICK, "stop.env_steps=600"])
    assert evaluated(run)["agents"]["a_0"]["mean"] == 0


def update_with(**methods):
    run_spec, start = planned("env.factory=tiny_games:Cue")
    learner = learner_of(run_spec)
    learner.__class__ = type("Mine", (marl.PPOLearner,), methods)
    return learner.update(sampler_for(run_spec, start).sample(4).rollouts, 0, 0)


def in_place(self, batch):
    batch.rollout.rewards[...] += 1


def by_assignment(self, batch):
    batch.rollout.rewards += 1


def as_a_column(self, batch):
    batch.add(rewards=batch.rollout.rewards + 1)


@pytest.mark.parametrize("change", [in_place, by_assignment, as_a_column])
def test_a_change_of_rewards_in_prepare_batch_is_refused(change):
    with pytest.raises(marl.UserError, match=r"method rewards\(self"):
        update_with(prepare_batch=change)


def test_a_column_of_the_rewards_as_they_are_is_allowed():
    assert update_with(prepare_batch=lambda self, batch: batch.add(rewards=batch.rollout.rewards))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rewards: rewards[..., :1], r"shape \[5, 16, 1\]"),
        (lambda rewards: None, "gave a NoneType"),
        (lambda rewards: rewards + np.nan, "NaN or infinite"),
    ],
)
def test_rewards_that_cannot_be_learned_from_are_refused(change, cause):
    with pytest.raises(marl.UserError, match=cause):
        update_with(rewards=lambda self, name, rollout: change(rollout.rewards))


class Late(marl.IQLLearner):
    def loss(self, batch, output):
        batch.rewards += 1
        return super().loss(batch, output)


class Wide(marl.QMIXLearner):
    def make_mixer(self, agents, state_shape):
        mixer = torch.nn.Linear(agents, 1)
        mixer.forward = lambda q, state: q @ mixer.weight.T
        return mixer


late = marl.AlgorithmPlugin.based_on("iql", learner=Late)
wide = marl.AlgorithmPlugin.based_on("qmix", learner=Wide)


@pytest.mark.parametrize(
    ("name", "cause"), [("late", r"method rewards\(self"), ("wide", r"mixer gave .* \[\d+, 1\]")]
)
def test_a_replay_learners_late_rewards_or_misshapen_mixer_are_refused(name, cause):
    game = ["env.factory=tiny_games:Cue", "env.teams={us:[a_0,a_1]}"]
    with pytest.raises(marl.UserError, match=cause):
        marl.train([f"algorithm={__file__}:{name}", *game, *QUICK, "stop.env_steps=96"])


@pytest.mark.parametrize("kind", ["picture", "nested", "float64_values"])
def test_a_side_network_reads_any_observation(kind):
    run_spec, start = planned("env.factory=tiny_games:EverySpace", f"env.kwargs.names=[{kind}]")
    policy, rollout = start.policies[kind].build(), sampler_for(run_spec, start).sample(2).rollouts
    network = marl.SideNetwork(policy, 5)
    outputs = network(rollout[kind].observations).detach()
    assert outputs.shape == (3, 16, 1, 5)
    assert len(outputs[:2].flatten(0, 2).round(decimals=4).unique(dim=0)) == 2
    assert not set(network.parameters()) & set(policy.parameters())
