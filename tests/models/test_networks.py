from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from marl.models.distributions import Categorical, mask
from marl.models.encoders import Cnn
from marl.models.memory import Gru, unroll
from marl.models.normalizer import Normalizer


@settings(max_examples=20)
@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 7), st.integers(1, 7))
def test_a_whole_sequence_has_the_outputs_and_gradients_of_torchs_gru(steps, count, width, size):
    torch.manual_seed(0)
    dtype = torch.float64
    gru, x = Gru(width, size).to(dtype), torch.randn(steps, count, width, dtype=dtype)
    start = torch.randn(count, size, dtype=dtype, requires_grad=True)
    first, acted = torch.rand(steps, count) < 0.3, torch.rand(steps, count) < 0.7
    first &= acted
    inputs = [x.requires_grad_(), start, *gru.parameters()]
    reference = torch.nn.GRU(width, size).to(dtype)
    weights = {f"{name}_l0": value for name, value in gru.cell.named_parameters()}
    outputs, ends = {}, []
    for lane in range(count):
        # Each life is one call of torch's layer, on only the steps at which the agent moved.
        moves, state = acted[:, lane].nonzero()[:, 0], start[lane, None]
        for life in moves.tensor_split(first[moves, lane].nonzero()[:, 0]):
            if len(life):
                given = x[life, lane], None if first[life[0], lane] else state
                found, state = torch.func.functional_call(reference, weights, given)
                outputs |= {(int(t), lane): one for t, one in zip(life, found, strict=True)}
        ends.append(state)
    assume(outputs)
    plain = torch.stack([outputs[place] for place in sorted(outputs)]), torch.cat(ends)
    every, last = unroll(gru, x.flatten(0, 1), start, first, acted)
    whole = every[acted.flatten()], last
    slopes = [torch.randn_like(part) / count for part in plain]
    torch.testing.assert_close(whole, plain)
    gradient = partial(torch.autograd.grad, materialize_grads=True)
    torch.testing.assert_close(*(gradient(y, inputs, slopes) for y in (whole, plain)))


@settings(max_examples=20)
@given(st.integers(1, 260), st.integers(1, 260), st.integers(1, 5))
def test_the_cnn_takes_a_picture_of_any_size(height, width, depth):
    cnn = Cnn((height, width, depth), [(4, 8, 4), (4, 4, 2)], 8)
    assert cnn(torch.rand(2, height, width, depth)).shape == (2, 8)
    assert cnn.dense.in_features <= 12 * 12 * 4


@given(st.lists(st.integers(0, 30), min_size=1, max_size=5).filter(sum), st.floats(-1e4, 1e4))
def test_running_statistics_are_those_of_everything_seen(sizes, offset):
    values = np.random.default_rng(0).normal(offset, 3, (sum(sizes), 2))
    normalizer = Normalizer((2,))
    for part in torch.tensor(values).split(sizes):
        normalizer.update(part)
    assert normalizer.mean.numpy() == pytest.approx(values.mean(0))
    assert normalizer.variance.numpy() == pytest.approx(values.var(0), abs=1e-6)


def test_samples_follow_the_softmax_over_the_legal_actions():
    logits = torch.tensor([0.0, 50.0, np.log(3)], dtype=torch.float32).repeat(20_000, 1)
    legal = torch.tensor([True, False, True]).repeat(20_000, 1)
    drawn = Categorical(mask(logits, legal), (3,)).sample(np.random.default_rng(0))
    counts = np.bincount(drawn[:, 0], minlength=3)
    assert counts[1] == 0
    assert counts[2] / 20_000 == pytest.approx(0.75, abs=0.01)
