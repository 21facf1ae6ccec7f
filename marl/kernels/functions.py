"""The kernels as operations of torch's autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from marl.kernels import recurrence, stack
from marl.kernels.stack import Stack, matrix, rounded_up


def _padded(x: Tensor, *sizes: int) -> Tensor:
    """With zeros after its last axes, up to these sizes."""
    lacking = [size - had for size, had in zip(sizes, x.shape[-len(sizes) :], strict=True)]
    widths = [width for lack in reversed(lacking) for width in (0, lack)]
    return (nn.functional.pad(x, widths) if any(lacking) else x).contiguous()


def _by_torch(ctx: Any, inputs: Sequence[Tensor], gradients: Sequence[Tensor]) -> list[Any]:
    """For a loss on a gradient, whose own gradient the kernels cannot give."""
    needed = [one for one in inputs if one.requires_grad]
    found = iter(torch.autograd.grad(ctx.plain(*inputs), needed, gradients, create_graph=True))
    return [next(found) if one.requires_grad else None for one in inputs]


class Dense(torch.autograd.Function):
    """`apply(plain, activations, x, weight_0, bias_0, ...)` gives what `plain(x, ...)` would."""

    @staticmethod
    def forward(
        ctx: Any, plain: Any, activations: Sequence[str | None], x: Tensor, *parameters: Tensor
    ) -> Tensor:
        layers = Stack(parameters, activations, len(x), keep=True)
        layers.each(stack.forward, len(x), matrix(x))
        # Held by `layers` too, the result would own itself through this node, and never be freed.
        out, size = layers.outputs.pop(), len(parameters[-1])
        ctx.plain, ctx.layers = plain, layers
        ctx.save_for_backward(out if activations[-1] else None, x, *parameters)
        return out if size == out.shape[1] else out[:, :size].clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        out, x, *parameters = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, None, *_by_torch(ctx, [x, *parameters], gradients)
        # Activation checkpointing frees the output, and computes it again in another place.
        for table in ctx.layers.parts if out is not None else ():
            table["out"][-1] = out.data_ptr()
        rows, size = x.shape
        gradient = _padded(gradients[0], rounded_up(len(parameters[-1])))
        below = x.new_zeros(rows, rounded_up(size)) if ctx.needs_input_grad[2] else None
        ctx.layers.each(stack.backward, rows, matrix(x), matrix(gradient), matrix(below))
        return None, None, None if below is None else below[:, :size], *ctx.layers.take_gradients()


class Gru(torch.autograd.Function):
    """`apply(plain, first, acted, x, state, *parameters)` is `plain(x, state, ...)`."""

    @staticmethod
    def forward(
        ctx: Any, plain: Any, first: Tensor, acted: Tensor, x: Tensor, *rest: Tensor
    ) -> tuple[Tensor, Tensor]:
        state, *parameters = rest
        ctx.plain, ctx.layers = plain, Stack(parameters, [None, None], len(x), keep=True)
        ctx.steps = first.contiguous().numpy(), acted.contiguous().numpy()
        last = state.clone(memory_format=torch.contiguous_format)
        before, out = (x.new_empty(len(x), state.shape[1]) for _ in range(2))
        places = map(matrix, (last, before, out))
        ctx.layers.each(recurrence.forward, len(state), matrix(x), *ctx.steps, *places)
        ctx.save_for_backward(before, x, *rest)
        return out, last

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        before, x, *rest = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, None, None, *_by_torch(ctx, [x, *rest], gradients)
        gradient = gradients[0].contiguous()
        carried = gradients[1].clone(memory_format=torch.contiguous_format)
        below = x.new_zeros(len(x), rounded_up(x.shape[1]))
        places = map(matrix, (carried, before, gradient, below))
        ctx.layers.each(recurrence.backward, len(carried), matrix(x), *ctx.steps, *places)
        return None, None, None, below[:, : x.shape[1]], carried, *ctx.layers.take_gradients()


def gru(
    plain: Callable[..., tuple[Tensor, Tensor]],
    parameters: Sequence[Tensor],
    x: Tensor,
    state: Tensor,
    first: Tensor,
    acted: Tensor,
) -> tuple[Tensor, Tensor]:
    """`Gru` for a state of any size."""
    size, width = state.shape[1], rounded_up(state.shape[1])
    out, last = Gru.apply(plain, first, acted, x, _padded(state, width), *_in_vectors(parameters))
    return out[:, :size], last[:, :size]


def gru_step(parameters: Sequence[Tensor], x: Tensor, state: Tensor) -> Tensor:
    """One step, where no gradient is wanted."""
    layers = Stack(_in_vectors(parameters), [None, None], len(x))
    before = _padded(state.float(), rounded_up(state.shape[1]))
    after = torch.empty_like(before)
    layers.each(recurrence.step, len(x), matrix(x), matrix(before), matrix(after))
    return after[:, : state.shape[1]]


def _in_vectors(parameters: Sequence[Tensor]) -> Sequence[Tensor]:
    """A GRU's, for a state of whole vectors. Units whose weights are all 0 stay at 0."""
    inputs, size = parameters[0].shape[1], parameters[2].shape[1]
    if (width := rounded_up(size)) == size:
        return parameters
    shapes = (width, inputs), (width,), (width, width), (width,)
    return [
        _padded(one.unflatten(0, (3, size)), *shape).flatten(0, 1)
        for one, shape in zip(parameters, shapes, strict=True)
    ]
