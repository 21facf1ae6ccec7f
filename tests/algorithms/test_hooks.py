"""A researcher's algorithm or model in a file, and one algorithm for each group."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from in_process import learner_of, planned, returns, sampler_for, train_small
from torch import nn

import marl
from marl.algorithms.optimizer import FlatAdam
from marl.algorithms.ppo import losses
from marl.models.distributions import Categorical, Gaussian

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
TINY = ["algorithm.num_envs=4", "algorithm.batch_env_steps=40", "stop.env_steps=80"]


@pytest.mark.parametrize("command", re.findall(r"^marl train (.*)", PAGE, re.MULTILINE))
def test_the_examples_in_the_docs_train_and_need_trust(command):
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(code)
    run = marl.train([*shlex.split(command), *TINY, "evaluation.episodes=0"])
    if term := re.search(r"algorithm=(calm|modest)", command):
        assert any(term[1] in key and value > 0 for key, value in run.metrics.items())
    with pytest.raises(marl.UserError, match="trust=true"):
        marl.load(shutil.copytree(run.path, "elsewhere"))
    assert marl.evaluate([f"checkpoint={run.path}", "trust=true", "episodes=2"])["episodes"] == 2


def test_the_opponent_in_the_docs_copies_its_rival():
    exec(re.search(r"# copycat.py\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
    spec = marl.load("trained:rps").game.spec
    copycat = names["Copycat"](marl.Seat(spec, "player_1", 4, np.random.default_rng(0)))
    seen = np.array([spec.observation_codecs["player_1"].encode(last) for last in range(4)])
    throws = copycat.act(marl.Turn(np.arange(4), seen, np.zeros(4), np.ones((4, 3), bool)))
    assert throws[:3].tolist() == [0, 1, 2] and throws[3] < 3


class Contrary(marl.PPOLearner):
    def actor_loss(self, batch, output):
        return super().actor_loss(batch, output) | {"zero": -9 * output.logits.softmax(1)[:, 0]}


class Misshapen(marl.PPOLearner):
    def actor_loss(self, batch, output):
        return {"wide": output.logits[:, :1]}


def trained_with(kind, *words):
    run_spec, start = planned("env.factory=tiny_games:Cue", *words)
    learner = learner_of(run_spec)
    learner.__class__, learner.rng = kind, np.random.default_rng(0)
    sampler = sampler_for(run_spec, start, policies=learner.policies)
    metrics = [learner.learn(sampler.sample(6).rollouts, 0) for _ in range(3)]
    return metrics, sampler.sample(6).rollouts["a"]


def test_an_added_term_steers_learning():
    assert trained_with(Contrary)[1].actions[:-1].mean() < 0.05


def test_a_term_that_would_broadcast_is_refused():
    with pytest.raises(marl.UserError, match=r"'wide' has the shape \[\d+, 1\]"):
        trained_with(Misshapen)


def test_target_kl_ends_an_update_early():
    free, held = (
        trained_with(marl.PPOLearner, "algorithm.epochs=20", f"algorithm.target_kl={limit}")[0][0]
        for limit in ("null", 0.002)
    )
    assert held["a/kl"] < free["a/kl"] / 2 and held["a/entropy"] > free["a/entropy"]


def test_the_value_losses_and_explained_variance():
    value, target = torch.tensor([0.0, 0.0, 5.0]), torch.tensor([0.5, 3.0, 1.0])
    assert losses.value_loss(value, target, 1.0).tolist() == [0.25, 5, 7]
    assert losses.clipped_values(value, target, 1.0).tolist() == [0, 2, 2]
    assert losses.explained_variance(target + 4, target) == 1
    assert losses.explained_variance(target / 2, target) == pytest.approx(0.75)


def test_kl_is_that_of_torch():
    torch.manual_seed(0)
    a, b, c, d = torch.randn(4, 6, 3)
    kl, kinds = torch.distributions.kl_divergence, torch.distributions
    found = Categorical(a, (3,)).kl(Categorical(b, (3,)).parameters())
    torch.testing.assert_close(found, kl(kinds.Categorical(logits=a), kinds.Categorical(logits=b)))
    found = Gaussian(a, b).kl(Gaussian(c, d).parameters())
    torch.testing.assert_close(found, kl(kinds.Normal(a, b.exp()), kinds.Normal(c, d.exp())).sum(1))


def test_the_first_ratio_is_one_although_the_inputs_are_normalised():
    words = ["env=simple_spread", "algorithm.epochs=1", "algorithm.minibatches=1"]
    run = train_small(*words, "algorithm.lr=0.1", steps=600)
    assert run.metrics["learner/agent/kl"] < 1e-9 < run.metrics["learner/agent/actor_grad_norm"]


def test_a_modules_own_zero_grad_does_not_stop_learning():
    layer = nn.Linear(1, 1, bias=False)
    adam, start = FlatAdam(dict(layer.named_parameters())), float(layer.weight.detach())
    for _ in range(3):
        (100 * layer.weight).sum().backward()
        layer.zero_grad()
        (-layer.weight).sum().backward()
        adam.step(0.1, 10)
    assert float(layer.weight.detach()) == pytest.approx(start + 0.3, abs=1e-3)


def test_dropout_and_batch_norm_act_only_in_training():
    Path("noisy.py").write_text(
        "import dataclasses, marl\nfrom torch import nn\n"
        "def make(settings, shape):\n"
        "    net = nn.Sequential(nn.Linear(shape[0], 16), nn.BatchNorm1d(16), nn.Dropout(0.5))\n"
        "    net.size = 16\n"
        "    return net\n"
        "noisy = marl.ModelPlugin(settings=dataclasses.make_dataclass('None_', []), encoder=make)\n"
    )
    run = train_small("env.factory=tiny_games:Cue", "model=noisy.py:noisy", steps=800)
    policy = marl.load(run.path, trust=True).contents.policies["a"].build()
    seen = {"observation": torch.tensor([[1.0, 0, 1, 0]])}
    assert torch.equal(policy.actor_features(seen)[0], policy.actor_features(seen)[0])
    assert policy.actor.encoder[1].num_batches_tracked > 0
    assert returns(run, "greedy=true") == {"a_0": 1, "a_1": 1}


def test_each_group_learns_by_its_own_algorithm_and_resumes(cli):
    game = ["env.factory=tiny_games:EverySpace", "env.kwargs.names=[discrete,bounded]"]
    own = "algorithm.groups.bounded={name:maddpg,warmup_env_steps:0,updates:30,batch_size:32}"
    run = train_small(*game, "algorithm=mappo", own, "checkpoints.replay=true", steps=1500)
    found = returns(run, "greedy=true")
    assert found["discrete_0"] == 1 and found["bounded_0"] > 0.7
    specs = marl.load(run.path, trust=True).contents.policies
    assert [one.policy_spec.head for one in specs.values()] == ["stochastic", "deterministic"]
    resumed = cli("resume", f"run_dir={run.path}", "stop.env_steps=1700", "trust=true")
    assert resumed.status == 0 and "replay buffer was not saved" not in resumed.err


def test_one_group_has_another_learning_rate():
    run = train_small("env=simple_adversary", "algorithm.groups.adversary.lr=1e-9", steps=192)
    assert run.metrics["learner/adversary/kl"] < 1e-9 < 1e-5 < run.metrics["learner/agent/kl"]


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("algorithm.groups.adversery.lr=1", "Did you mean 'adversary'"),
        ("algorithm.groups.agent.lrr=1", "algorithm.groups.agent.lr'"),
        ("algorithm.groups.agent.num_envs=1", "same games"),
        ("algorithm.groups.agent_0.lr=1", "in two ways"),
        ("algorithm.groups.agent.name=rllib_ppo", "RLlib's own"),
    ],
)
def test_a_groups_bad_settings_are_refused(refused, word, cause):
    assert cause in refused("train", "env=simple_adversary", word)
