"""The Q-learners' kernels against autograd, and the bound on a mixer's slope."""

import numpy as np
import pytest
import torch
from in_process import sampler_for
from off_policy_games import QUICK

from marl.algorithms.assembly import make_learner
from marl.algorithms.replay.losses import move_weights
from marl.composition import compose
from marl.envs.game import Game
from marl.training.new_run import new_run

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
COMINGS = "env.factory=off_policy_games:Comings env.teams={us:[a_0,a_1,b_0,c_0]}"


def after_play(words):
    config = compose([*QUICK, *COMINGS.split(), "algorithm.updates=3", *words.split()])
    run_spec, start = new_run(config, Game(config.env, tolerant=True))
    learner = make_learner(run_spec, {name: one.build() for name, one in start.policies.items()})
    learner.update(sampler_for(run_spec, start).sample(12).rollouts, 0, 0)
    return learner


@pytest.mark.parametrize(
    "words",
    [
        "algorithm=iql model.activation=tanh",
        "algorithm=vdn",
        "algorithm=qmix algorithm.mixer_slope=null",
        "algorithm=qmix algorithm.mixer_slope=0.1 algorithm.mixer_width=5 algorithm.td_lambda=0.5",
    ],
)
def test_the_kernels_give_autograds_gradients(words):
    learner = after_play(words)
    name = next(iter(learner.groups))
    networks = [*learner.policies.values(), *learner.mixers.values()]
    parameters = [value for network in networks for value in network.parameters()]

    def take_gradient():
        gradient = torch.cat([value.grad.flatten() for value in parameters])
        for optimizer in learner.optimizers.values():
            optimizer.zero_grad()
        return gradient

    for batches in learner.batches([name]):
        batch, group = batches[name], learner._fused[name]
        figures, found = group.backward(batch), take_gradient()
        output, weights = learner.evaluate(batch), move_weights(batch.present)
        loss = learner.loss(batch, output)["value_loss"] @ weights
        loss.backward()
        assert figures == pytest.approx([loss.item(), (output.value @ weights).item()], abs=1e-5)
        assert found.abs().max() > 1e-3
        torch.testing.assert_close(found, take_gradient(), atol=1e-5, rtol=1e-4)
        learner.gradient_step(batches, 0.01)


@pytest.mark.parametrize("slope", [1, 0.25])
def test_a_mixer_never_falls_and_is_no_steeper_than_its_limit_in_any_state(slope):
    mixer = after_play(f"algorithm=qmix algorithm.mixer_slope={slope}").mixers["us"]
    rng = np.random.default_rng(0)
    q = torch.from_numpy(100 * rng.standard_normal((500, 4), np.float32)).requires_grad_()
    state = torch.from_numpy(30 * rng.standard_normal((500, 5), np.float32))
    (slopes,) = torch.autograd.grad(mixer(q, state).sum(), q)
    assert slopes.min() >= 0
    assert float(slopes.mean(1).max()) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("level", [-1000, 1000])
def test_a_centered_mixer_is_as_steep_whatever_all_values_have_in_common(level):
    mixer, generator = after_play("algorithm=qmix").mixers["us"], torch.Generator().manual_seed(0)
    q, state = torch.randn(50, 4, generator=generator), torch.randn(50, 5, generator=generator)

    def settled(q):
        with torch.no_grad():
            before = mixer(q, state).mean()
            for _ in range(100):
                mixer.center(q, torch.ones_like(q), state)
        q_tot = mixer(q := q.clone().requires_grad_(), state)
        assert q_tot.mean().item() == pytest.approx(before.item(), abs=0.1)
        return q_tot.detach(), *torch.autograd.grad(q_tot.sum(), q)

    (near, slopes), (far, far_slopes) = settled(q), settled(q + level)
    assert slopes.min() > 0.1
    torch.testing.assert_close(far_slopes, slopes, atol=1e-2, rtol=0)
    torch.testing.assert_close(far - far.mean(), near - near.mean(), atol=1e-2, rtol=0)
