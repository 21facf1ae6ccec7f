"""Dense layers and GRUs: by the kernels where they apply, and otherwise by torch.

The results are the same but for rounding. Numba is imported only once a kernel is needed.
"""

from collections.abc import Callable, Sequence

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


def suit(tensors: Sequence[Tensor]) -> bool:
    """Whether kernels can work on these as they lie."""
    return ENABLED and all(
        one.is_cpu and one.dtype == torch.float32 and one.is_contiguous() for one in tensors
    )


def can_run(layers: Sequence[nn.Module]) -> bool:
    """Whether kernels would run these `nn.Linear` layers."""
    return are_plain(*layers) and suit(parameters_of(layers))


def _takes(x: Tensor, parameters: Sequence[Tensor]) -> bool:
    # A trained policy plays through torch's own layers, so that no batch size changes its rounding.
    # This is asked first: in an export, len(x) would turn the batch size into a constant.
    if torch.is_inference_mode_enabled() or torch.compiler.is_compiling():
        return False
    # torch names the fault in a wrong input, where a kernel would read past the end.
    fits = x.shape[1:] == parameters[0].shape[1:] and x.is_cpu and x.dtype == torch.float32
    return fits and len(x) >= LEAST_ROWS and suit(parameters)


def parameters_of(layers: Sequence[nn.Module]) -> list[Tensor]:
    """Each dense layer's weight and bias."""
    return [getattr(layer, name) for layer in layers for name in ("weight", "bias")]


def are_plain(*modules: nn.Module) -> bool:
    """Nothing hooks into them or stands in for a parameter, so a kernel would pass nothing over."""
    return not any(
        one._forward_hooks
        or one._forward_pre_hooks
        or one._backward_hooks
        or "parametrizations" in one._modules
        for one in modules
    )


def dense(x: Tensor, layers: Sequence[nn.Module], activations: Sequence[str | None]) -> Tensor:
    """Run `nn.Linear` layers in turn, each with its activation: "relu", "tanh" or None."""
    if layers and are_plain(*layers) and _takes(x, parameters := parameters_of(layers)):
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


def gru(
    unroll: Callable[..., tuple[Tensor, Tensor]],
    cell: nn.GRUCell,
    x: Tensor,
    state: Tensor,
    first: Tensor,
    acted: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """What `unroll(cell, x, state, first, acted)` gives for a GRU whose output is its state."""

    def plain(x: Tensor, state: Tensor, *parameters: Tensor) -> tuple[Tensor, Tensor]:
        def step(x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            state = torch.gru_cell(x, state, *parameters[::2], *parameters[1::2])
            return state, state

        return unroll(step, x, state, first, acted)

    parameters = cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh
    shapes = len(x) == first.numel() and state.shape == (first.shape[1], cell.hidden_size)
    if not (_takes(x, parameters) and shapes and are_plain(cell)):
        return plain(x, state, *parameters)
    from marl.kernels import functions

    moved = torch.ones_like(first) if acted is None else acted
    return functions.gru(plain, parameters, x, state, first, moved)


def gru_step(cell: nn.GRUCell, x: Tensor, state: Tensor) -> Tensor:
    """What `cell(x, state)` gives."""
    parameters = cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh
    if torch.is_grad_enabled() or not (_takes(x, parameters) and are_plain(cell)):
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
