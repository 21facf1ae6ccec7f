"""Learning and acting keep each tensor on the right device, as far as a pretend GPU can tell."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from in_process import sampler_for
from pretend_gpu import CPU, GPU, PretendGpu, give_generator

from marl.algorithms.assembly import make_learner
from marl.composition import compose
from marl.envs.game import Game
from marl.models.weights import arrays_of
from marl.training.new_run import new_run

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
SMALL = "algorithm.num_envs=2 algorithm.batch_env_steps=12 resources.threads=1"
PPO = "algorithm.epochs=1"
REPLAY = "algorithm.warmup_env_steps=0 algorithm.updates=2 algorithm.batch_size=8"
SPREAD = "env=simple_spread env.kwargs.max_cycles=4"
DIALS = "env.kwargs.continuous_actions=true"
COMINGS = "env.factory=off_policy_games:Comings env.teams={t:[a_0,a_1,b_0,c_0]}"
EXITS = "env.factory=games.team_games:Handover env.teams={a:[a_0,a_1]} env.reward=team_sum"


@pytest.fixture(autouse=True)
def gpu_generator(monkeypatch):
    return give_generator(monkeypatch)


def planned(words):
    config = compose([*SMALL.split(), *words.split()])
    return new_run(config, Game(config.env))


def trained(run_spec, start, device):
    """The weights after two iterations, the second by a learner that resumed from the first."""
    with PretendGpu() if device == GPU else nullcontext():
        policies = {name: one.build().to(device) for name, one in start.policies.items()}
        sampler = sampler_for(run_spec, start, policies=policies, as_in_training=True)
        first = make_learner(run_spec, policies)
        first.load_weights({name: one.arrays for name, one in start.policies.items()})
        first.update(sampler.sample(6).rollouts, 12, 0.0)
        second = make_learner(run_spec, policies)
        second.load_training_state(first.training_state())
        second.load_replay_state(first.replay_state())
        second.update(sampler.sample(6).rollouts, 24, 0.5)
        assert second.device == device
        return {name: arrays_of(policy) for name, policy in policies.items()}


@pytest.mark.parametrize(
    "words",
    [
        f"{PPO} {SPREAD} {DIALS} algorithm=ippo algorithm.target_kl=1 algorithm.value_clip=0.2",
        f"{PPO} {SPREAD} algorithm=mappo model=gru model.previous=true",
        f"{PPO} {SPREAD} algorithm=mappo model=attention",
        f"{PPO} {SPREAD} algorithm=ippo model=gnn model.radius=1 model.position=[2,3]",
        f"{PPO} {SPREAD} algorithm=mat",
        f"{PPO} {EXITS} algorithm=happo",
        f"{PPO} env=tictactoe algorithm=mmd algorithm.magnet=0.1 algorithm.barrier=0.1 model=lstm",
        f"{PPO} env=tictactoe teacher=random",
        f"{PPO} env.factory=tiny_games:EverySpace env.kwargs.names=[picture,several]",
        f"{REPLAY} {EXITS} algorithm=iql",
        f"{REPLAY} {COMINGS} algorithm=qmix model=gru algorithm.n_step=2",
        f"{REPLAY} {SPREAD} {DIALS} algorithm=maddpg",
        f"{REPLAY} {SPREAD} {DIALS} algorithm=masac",
    ],
)
@pytest.mark.slow
def test_a_gpu_acts_learns_and_resumes_as_the_cpu_does(monkeypatch, words):
    # The CPU's kernel draws its actions from other random numbers.
    monkeypatch.setattr("marl.kernels.layers.ENABLED", False)
    run_spec, start = planned(words)
    here, there = (trained(run_spec, start, device) for device in (CPU, GPU))
    torch.testing.assert_close(there, here)
    for name, weights in start.policies.items():
        assert (there[name]["action_head.bias"] != weights.arrays["action_head.bias"]).any()


def test_dropout_on_a_gpu_follows_the_seed_and_leaves_the_generator_as_it_was(gpu_generator):
    Path("dropping.py").write_text(
        "import dataclasses, marl\nfrom torch import nn\n"
        "def make(settings, shape):\n"
        "    net = nn.Sequential(nn.Linear(shape[0], 16), nn.Dropout(0.5))\n"
        "    net.size = 16\n"
        "    return net\n"
        "model = marl.ModelPlugin(settings=dataclasses.make_dataclass('None_', []), encoder=make)\n"
    )
    run_spec, start = planned(f"{PPO} {SPREAD} model=dropping.py:model")
    found = []
    for seed in (1, 2):
        before = gpu_generator.manual_seed(seed).get_state()
        found.append(trained(run_spec, start, GPU))
        assert torch.equal(gpu_generator.get_state(), before)
    np.testing.assert_equal(*found)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.cat([x[1:], torch.ones(2)]),
        lambda x: torch.ones(2)[x > 0],
        lambda x: (2 * x).numpy(),
        lambda x: np.asarray(x.new_zeros(2)),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_does(mistake):
    with PretendGpu():
        mistake(torch.ones(2, device=GPU).cpu())
        with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
            mistake(torch.ones(2).to(GPU))
