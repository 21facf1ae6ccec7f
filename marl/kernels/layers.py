"""Dense layers and GRUs: by the kernels where they apply, and otherwise by torch.

The results are the same but for rounding. Numba is imported only once a kernel is needed.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "relu": torch.relu_,
    "tanh": torch.tanh_,
}
# Only tests and benchmarks switch the kernels off.
ENABLED = True
# Fewer rows do not repay laying out the weights.
LEAST_ROWS = 128


def suit(tensors: Sequence[Tensor | None]) -> bool:
    """Whether kernels can work on these as they lie."""
    return ENABLED and all(
        one is not None and one.is_cpu and one.dtype == torch.float32 and one.is_contiguous()
        for one in tensors
    )


def can_run(layers: Sequence[nn.Module]) -> bool:
    """Whether kernels would run these as dense layers, even with no autograd to call hooks."""
    return (
        _are_dense(layers)
        and suit(parameters := parameters_of(layers))
        and not any(one._backward_hooks or one._post_accumulate_grad_hooks for one in parameters)
    )


def line_up(parameters: Sequence[Tensor], outputs: int | None = None) -> bool:
    """Each dense layer takes what the one before gives, and the last gives so many `outputs`."""
    weights = parameters[::2]
    chained = all(len(one) == after.shape[1] for one, after in pairwise(weights))
    return chained and outputs in (None, len(weights[-1]))


def _are_dense(layers: Sequence[nn.Module]) -> bool:
    """A subclass, a wrapper or a parametrisation may compute anything."""
    return all(type(one) in (nn.Linear, Linear) for one in layers) and are_plain(*layers)


def _takes(x: Tensor, parameters: Sequence[Tensor]) -> bool:
    # A trained policy plays through torch's own layers, so that no batch size changes its rounding.
    # This is asked first: in an export, len(x) would turn the batch size into a constant.
    if torch.is_inference_mode_enabled() or torch.compiler.is_compiling():
        return False
    # Under `torch.func`, a tensor has no address.
    if torch._C._are_functorch_transforms_active():
        return False
    # torch names the fault in a wrong input, where a kernel would read past the end.
    fits = x.shape[1:] == parameters[0].shape[1:] and x.is_cpu and x.dtype == torch.float32
    return fits and len(x) >= LEAST_ROWS and suit(parameters)


def parameters_of(layers: Sequence[nn.Module]) -> list[Tensor]:
    """Each dense layer's weight and bias."""
    return [getattr(layer, name) for layer in layers for name in ("weight", "bias")]


def are_plain(*modules: nn.Module) -> bool:
    """Nothing hooks into them or stands in for `forward`, so a kernel would pass nothing over."""
    return not any(
        one._forward_hooks
        or one._forward_pre_hooks
        or one._backward_hooks
        or one._backward_pre_hooks
        or "forward" in vars(one)
        for one in modules
    )


def dense(x: Tensor, layers: Sequence[nn.Module], activations: Sequence[str | None]) -> Tensor:
    """Run `nn.Linear` layers in turn, each with its activation: "relu", "tanh" or None."""
    parameters = parameters_of(layers) if _are_dense(layers) else []
    if parameters and _takes(x, parameters) and line_up(parameters):
        return _by_kernel(x, parameters, activations)
    for layer, name in zip(layers, activations, strict=True):
        x = ACTIVATIONS[name](layer(x))
    return x


class Linear(nn.Linear):
    """`nn.Linear`, by the kernels where they apply."""

    def forward(self, input: Tensor) -> Tensor:
        if _takes(input, parameters := (self.weight, self.bias)):
            return _by_kernel(input, parameters, [None])
        return super().forward(input)


def is_plain_gru(cell: nn.Module) -> bool:
    return type(cell) is nn.GRUCell and are_plain(cell)


def gru(
    unroll: Callable[..., tuple[Tensor, Tensor]],
    cell: nn.GRUCell,
    x: Tensor,
    state: Tensor,
    first: Tensor,
    acted: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """What `unroll(cell, x, state, first, acted)` gives for a cell that `is_plain_gru`."""

    def plain(x: Tensor, state: Tensor, *parameters: Tensor) -> tuple[Tensor, Tensor]:
        def step(x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            state = torch.gru_cell(x, state, *parameters[::2], *parameters[1::2])
            return state, state

        return unroll(step, x, state, first, acted)

    parameters = cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh
    shapes = len(x) == first.numel() and state.shape == (first.shape[1], cell.hidden_size)
    if not (_takes(x, parameters) and shapes):
        return plain(x, state, *parameters)
    from marl.kernels import functions

    moved = torch.ones_like(first) if acted is None else acted
    return functions.gru(plain, parameters, x, state, first, moved)


def gru_step(cell: nn.GRUCell, x: Tensor, state: Tensor) -> Tensor:
    """What `cell(x, state)` gives."""
    if torch.is_grad_enabled() or not is_plain_gru(cell):
        return cell(x, state)
    if not _takes(x, parameters := (cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh)):
        return cell(x, state)
    from marl.kernels import functions

    return functions.gru_step(parameters, x, state.expand(len(x), cell.hidden_size))


def adam(state: Sequence[Tensor], numbers: Sequence[float]) -> Tensor:
    """See `adam.step`."""
    from marl.kernels.adam import LANES, step

    norm = step(*(one.numpy() for one in state), np.empty(LANES), tuple(map(float, numbers)))
    return torch.scalar_tensor(norm)


def _by_kernel(
    x: Tensor, parameters: Sequence[Tensor], activations: Sequence[str | None]
) -> Tensor:
    from marl.kernels.functions import Dense
    from marl.kernels.stack import Stack

    if not torch.is_grad_enabled():
        return Stack(parameters, activations, len(x)).run(x)

    def plain(x: Tensor, *parameters: Tensor) -> Tensor:
        for name, weight, bias in zip(activations, parameters[::2], parameters[1::2], strict=True):
            x = ACTIVATIONS[name](nn.functional.linear(x, weight, bias))
        return x

    return Dense.apply(plain, activations, x, *parameters)
