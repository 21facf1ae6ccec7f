"""The compiled layers, held to torch's own in float64."""

import copy
import gc
import weakref
from collections import defaultdict

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from marl.kernels import layers
from marl.models.memory import Gru, unroll

SIZES = st.integers(1, 70)


def ran_a_kernel(tensor):
    nodes, names = [tensor.grad_fn], set()
    while nodes:
        names.add((node := nodes.pop()).name())
        nodes += [below for below, _ in node.next_functions if below is not None]
    return bool(names & {"DenseBackward", "GruBackward"})


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        tolerance = 2e-5 * max(float(other.detach().abs().max()), 0.1)
        torch.testing.assert_close(one.double(), other, atol=tolerance, rtol=0)


def by_torch(x, linears, activations):
    """The output, and the rows in which no ReLU is so near its corner that rounding decides."""
    smooth = torch.ones(len(x), dtype=torch.bool)
    for linear, name in zip(linears, activations, strict=True):
        x = nn.functional.linear(x, linear.weight.double(), linear.bias.double())
        smooth &= (x.abs() > 1e-5).all(1)
        x = x if name is None else getattr(torch, name)(x)
    return x, smooth


@settings(max_examples=60)
@given(
    inputs=SIZES,
    shapes=st.lists(
        st.tuples(SIZES, st.sampled_from([None, "relu", "tanh"])), min_size=1, max_size=4
    ),
    rows=st.integers(layers.LEAST_ROWS, 300),
    strided=st.booleans(),
    seed=st.integers(0, 2**30),
)
def test_dense_layers_give_autograds_outputs_and_gradients(inputs, shapes, rows, strided, seed):
    torch.manual_seed(seed)
    widths, activations = zip(*shapes, strict=True)
    linears = nn.ModuleList(map(nn.Linear, (inputs, *widths), widths))
    x = (3 * torch.randn(inputs, rows)).T if strided else 3 * torch.randn(rows, inputs)
    wanted = [x.requires_grad_(), *linears.parameters()]
    found = layers.dense(x, linears, activations)
    expected, smooth = by_torch(x.double(), linears, activations)
    weights = torch.randn(expected.shape) * smooth[:, None]
    assert ran_a_kernel(found)
    assert_same(
        [found, *torch.autograd.grad(found, wanted, weights)],
        [expected, *(one.double() for one in torch.autograd.grad(expected, wanted, weights))],
    )


@settings(max_examples=20)
@given(
    inputs=st.integers(128, 400), width=SIZES, activation=st.sampled_from([None, "relu", "tanh"])
)
def test_passing_over_zeros_changes_no_bit(inputs, width, activation):
    torch.manual_seed(inputs)
    linear = nn.Linear(inputs, width)
    x = torch.randn(150, inputs) * (torch.rand(150, inputs) < 0.05)
    weights, found = torch.randn(150, width), []
    # Rows whose numbers do not lie side by side always take the dense product.
    for given_x in (x, x.T.contiguous().T):
        out = layers.dense(given_x, [linear], [activation])
        assert ran_a_kernel(out)
        found.append([out, *torch.autograd.grad(out, list(linear.parameters()), weights)])
    assert all(map(torch.equal, *found))


@settings(max_examples=25)
@given(
    inputs=SIZES,
    size=SIZES,
    steps=st.integers(3, 9),
    sequences=st.integers(43, 110),
    turns=st.booleans(),
    seed=st.integers(0, 2**30),
)
def test_a_gru_gives_autograds_outputs_and_gradients(inputs, size, steps, sequences, turns, seed):
    torch.manual_seed(seed)
    cell = Gru(inputs, size)
    x = (2 * torch.randn(steps * sequences, inputs)).requires_grad_()
    state = torch.randn(sequences, size, requires_grad=True)
    first = torch.rand(steps, sequences) < 0.2
    acted = torch.rand(steps, sequences) < (0.6 if turns else 2)
    found = unroll(cell, x, state, first, acted if turns else None)
    exact, memory, outputs = copy.deepcopy(cell.cell).double(), state.double(), []
    for step, seen in enumerate(x.double().view(steps, sequences, inputs)):
        memory = memory * ~first[step, :, None]
        outputs.append(exact(seen, memory))
        memory = torch.where(acted[step, :, None], outputs[-1], memory)
    expected = torch.cat(outputs), memory
    weights = [torch.randn(one.shape) for one in expected]
    gradients = torch.autograd.grad(expected, [x, state, *exact.parameters()], weights)
    assert ran_a_kernel(found[0])
    assert_same(
        [*found, *torch.autograd.grad(found, [x, state, *cell.parameters()], weights)],
        [*expected, *(one.double() for one in gradients)],
    )


@settings(max_examples=15)
@given(inputs=SIZES, size=SIZES, rows=st.integers(layers.LEAST_ROWS, 300))
def test_with_no_gradient_the_outputs_are_the_same(inputs, size, rows):
    torch.manual_seed(0)
    cell, x, state = Gru(inputs, size), torch.randn(rows, inputs), torch.randn(rows, size)
    linears = [nn.Linear(inputs, 9), nn.Linear(9, size)]
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        for kind in (nn.Linear, nn.GRUCell):
            patch.setattr(kind, "forward", lambda *given: pytest.fail("torch ran it"))
        found = cell(x, state)[0], layers.dense(x, linears, ["relu", "tanh"])
    expected = cell.cell(x, state).double(), by_torch(x.double(), linears, ["relu", "tanh"])[0]
    assert_same(found, expected)


def test_a_hook_on_a_layer_is_called():
    linear = nn.Linear(3, 4)
    linear.register_forward_hook(lambda module, given, out: 0 * out)
    assert not layers.dense(torch.ones(200, 3), [linear], ["tanh"]).any()


def test_a_penalty_on_a_gradient_is_differentiated_too():
    torch.manual_seed(0)
    linears, x = [nn.Linear(3, 9), nn.Linear(9, 1)], torch.randn(200, 3, requires_grad=True)

    def gradient(out):
        (slope,) = torch.autograd.grad(out.sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), linears[0].weight)[0]

    found = layers.dense(x, linears, ["tanh", None])
    assert ran_a_kernel(found)
    expected = by_torch(x.double(), linears, ["tanh", None])[0]
    assert_same([gradient(found)], [gradient(expected).double()])


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_nan_is_not_hidden_and_a_huge_input_saturates(activation):
    linear, x = nn.Linear(1, 8), torch.tensor([[torch.nan], [1e30], [-1e30], [1e-20]] * 50)
    nn.init.zeros_(linear.bias)
    found = layers.dense(x, [linear], [activation])
    assert ran_a_kernel(found)
    torch.testing.assert_close(
        found, getattr(torch, activation)(linear(x)), equal_nan=True, atol=0, rtol=1e-6
    )


def test_no_two_compiled_closures_share_the_name_by_which_cached_code_calls_them():
    from numba.core.registry import CPUDispatcher

    from marl.kernels import products, vectors

    @vectors.inner
    def uses_all(x):
        return (vectors.filled(x) + x - x) * x / x

    uses_all.compile("(float32,)")
    meanings = defaultdict(set)
    gc.unfreeze()
    for one in (one.py_func for one in gc.get_objects() if type(one) is CPUDispatcher):
        if one.__module__.startswith("marl.kernels"):
            cells = tuple(id(cell.cell_contents) for cell in one.__closure__ or ())
            meanings[one.__module__, one.__qualname__].add(cells)
    assert {"fdiv", f"panel_{products.WIDE}"} <= {name for _, name in meanings}
    assert not [name for name, cells in meanings.items() if len(cells) > 1]


def test_a_wrong_width_is_torchs_error():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        layers.Linear(4, 2)(torch.zeros(200, 3))


def test_an_output_is_freed_without_the_collector():
    gc.disable()
    try:
        output = weakref.ref(layers.dense(torch.zeros(200, 3), [nn.Linear(3, 16)], ["relu"]))
        assert output() is None
    finally:
        gc.enable()
