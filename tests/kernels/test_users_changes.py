"""What a researcher does to a network counts, with the kernels as with torch's own layers."""

import copy

import numpy as np
import pytest
import torch
from noisy_batches import gradients, prepared
from torch import nn
from torch.utils.checkpoint import checkpoint

import marl
from marl.algorithms.optimizer import FlatAdam
from marl.algorithms.q_learning import fused
from marl.kernels import layers
from marl.models.encoders import Mlp
from marl.models.exploring import explorer
from marl.models.memory import Gru, unroll


@pytest.fixture(scope="module")
def usual():
    return prepared("model=mlp", "env.kwargs.actions=numbers")


@pytest.fixture
def trained(usual):
    learner, batch = copy.copy(usual[0]), copy.copy(usual[1])
    batch.policy, batch.fused, batch.columns = copy.deepcopy(batch.policy), {}, dict(batch.columns)
    return learner, batch


class Halved(nn.Linear):
    def forward(self, x):
        return super().forward(x) / 2


def halved(layer):
    layer.__class__ = Halved


def played(act, batch):
    seen = {"observation": batch.rollout.observations[0, :, 0]}
    return act(seen, np.random.default_rng(0))["action"]


CHANGES = {
    "subclassed layer": lambda p: halved(p.actor.encoder.layers[0]),
    "subclassed head": lambda p: halved(p.action_head),
    "wrapped head": lambda p: setattr(p, "action_head", nn.Sequential(p.action_head, nn.Tanh())),
    "no bias": lambda p: setattr(p.action_head, "bias", None),
    "own forward": lambda p: setattr(p.actor.encoder.layers[1], "forward", torch.sin),
    "hook on a weight": lambda p: p.actor.encoder.layers[0].weight.register_hook(torch.neg),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_layer_plays_and_learns_as_by_torch(trained, monkeypatch, change):
    learner, batch = trained
    policy, units = batch.policy, np.flatnonzero(batch.acted)
    CHANGES[change](policy)

    def outcome():
        policy.zero_grad()
        learner.add_gradient(batch, "actor", units, 0.01)
        slopes = [one.grad for one in policy.parameters() if one.grad is not None]
        return played(explorer(policy, 8), batch), slopes

    found = outcome()
    monkeypatch.setattr(layers, "ENABLED", False)
    batch.fused.clear()
    torch.testing.assert_close(found, outcome(), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("change", CHANGES)
def test_a_q_learner_leaves_a_changed_layer_to_torch(trained, change):
    policy = trained[1].policy
    FlatAdam(dict(policy.named_parameters()))
    assert fused.applies({"a": policy}, None)
    CHANGES[change](policy)
    assert not fused.applies({"a": policy}, None)


def test_weights_that_are_replaced_between_minibatches_are_the_ones_used(trained):
    learner, batch = trained
    gradients_of = lambda: gradients(learner, batch)["policy_loss"]  # noqa: E731
    gradients_of()
    for parameter in batch.policy.parameters():
        parameter.data = parameter.data / 2
    found = gradients_of()
    batch.fused.clear()
    torch.testing.assert_close(found, gradients_of())


@pytest.mark.parametrize("place", [0, 1])
def test_a_layer_of_the_wrong_size_is_an_error(trained, place):
    learner, batch = trained
    batch.policy.actor.encoder.layers[place] = nn.Linear(70, 64)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        played(explorer(batch.policy, 8), batch)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        batch.policy.actor.encoder(batch.columns["observation"])
    with pytest.raises(ValueError, match=r"[Dd]ense layer"):
        gradients(learner, batch)


def test_a_column_of_the_wrong_size_is_an_error(trained):
    trained[1].columns["action"] = trained[1].columns["action"][:5]
    with pytest.raises(ValueError, match="no longer has its shape"):
        gradients(*trained)


@pytest.mark.parametrize("inner", [False, True])
def test_a_hook_on_a_gru_is_called_as_it_is_unrolled(inner):
    cell, calls = Gru(3, 4), []
    (cell.cell if inner else cell).register_forward_hook(lambda *given: calls.append(1))
    unroll(cell, torch.ones(200, 3), torch.ones(100, 4), torch.zeros(2, 100, dtype=bool), None)
    assert len(calls) == 2


def test_torch_func_and_activation_checkpoints_give_the_usual_gradient():
    torch.manual_seed(0)
    mlp, x = Mlp(3, [16], "tanh"), torch.randn(200, 3, requires_grad=True)
    (expected,) = torch.autograd.grad(mlp(x).sum(), x)
    torch.testing.assert_close(torch.func.grad(lambda x: mlp(x).sum())(x), expected)
    out = checkpoint(mlp, x, use_reentrant=False)
    loss = out.sum()
    out.data.zero_()
    torch.testing.assert_close(torch.autograd.grad(loss, x)[0], expected)


def test_adam_trains_a_weight_that_was_replaced_or_has_a_second_optimiser():
    def after(make, step):
        weight = nn.Parameter(torch.tensor([1.0, -2.0]))
        adams = [make(weight), make(weight)]
        for adam in adams * 3:
            weight.square().sum().backward()
            step(adam)
            weight.data = 0.9 * weight.data
        return weight.data

    found = after(lambda one: FlatAdam({"weight": one}), lambda adam: adam.step(0.1, 1e9))
    expected = after(
        lambda one: torch.optim.Adam([one], 0.1, eps=1e-5),
        lambda adam: (adam.step(), adam.zero_grad()),
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("method", ["keep", "optimizer"])
def test_two_parts_of_a_checkpoint_cannot_have_one_name(usual, method):
    class Twice(marl.PPOLearner):
        def prepare(self):
            for network in (nn.Linear(1, 1), nn.Linear(1, 1)):
                given = network if method == "keep" else dict(network.named_parameters())
                getattr(self, method)("mine", given)

    with pytest.raises(marl.UserError, match=f"calls {method} twice with the name 'mine'"):
        Twice(usual[0].run_spec, usual[0].policies).build()
