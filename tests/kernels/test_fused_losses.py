"""PPO's losses inside the kernel, held to the learner's own `actor_loss` and `critic_loss`."""

import numpy as np
import pytest
import torch
from noisy_batches import SPACES, gradients, prepared

from marl.algorithms.ppo.learner import PPOLearner
from marl.kernels import layers, ppo


def counted(patch):
    calls, real = [], ppo.FusedLoss.backward
    patch.setattr(ppo.FusedLoss, "backward", lambda *given: calls.append(1) or real(*given))
    return calls


NETWORKS = [
    "algorithm=ippo model=mlp",
    "algorithm=ippo model=mlp model.share_encoder=true",
    "algorithm=ippo model=gru model.memory=11",
    "algorithm=mappo model=mlp",
    "algorithm=mappo model=gru",
]
LIMITS = [("null", "null"), (0.2, "null"), ("null", 0.5), (0.1, 0.5)]


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_gives_the_learners_own_gradients(seed):
    rng = np.random.default_rng(seed)
    network, actions, limits = NETWORKS[seed % 5], list(SPACES)[seed % 4], LIMITS[seed // 3]
    width, hidden = rng.integers(1, 20), rng.integers(1, 70, rng.integers(1, 4)).tolist()
    activation = rng.choice(["relu", "tanh"])
    learner, batch = prepared(
        *network.split(),
        f"env.kwargs={{actions:{actions},width:{width}}}",
        f"model.hidden={hidden}",
        f"model.activation={activation}",
        f"algorithm.value_clip={limits[0]}",
        f"algorithm.huber_delta={limits[1]}",
    )
    with pytest.MonkeyPatch.context() as patch:
        calls = counted(patch)
        found = gradients(learner, batch)
        patch.setattr(layers, "ENABLED", False)
        batch.fused.clear()
        expected = gradients(learner, batch)
    assert len(calls) == 2 and found.keys() == expected.keys()
    for name, value in expected.items():
        tolerance = 1e-4 * float(value.abs().max()) + 1e-7
        torch.testing.assert_close(found[name], value, atol=tolerance, rtol=0, msg=name)


class Doubled(PPOLearner):
    def critic_loss(self, batch, values):
        return {name: 2 * term for name, term in super().critic_loss(batch, values).items()}


def test_a_learners_own_loss_and_a_hook_on_a_layer_are_never_passed_over(monkeypatch):
    usual, calls = gradients(*prepared()), counted(monkeypatch)
    doubled = gradients(*prepared(kind=Doubled))
    torch.testing.assert_close(doubled["value_head.weight"], 2 * usual["value_head.weight"])
    assert len(calls) == 1
    learner, batch = prepared()
    batch.policy.actor.encoder.register_forward_hook(lambda module, given, out: 0 * out)
    assert not gradients(learner, batch)["action_head.weight"].any()
