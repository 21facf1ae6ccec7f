"""A stack of dense layers, forward and back, in tiles of rows that stay in the cache."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl.kernels import threads
from marl.kernels.compiling import LANES, inner, kernel
from marl.kernels.products import LINEAR, RELU, SLOPE, TANH, product
from marl.kernels.sparse import add_product, is_sparse
from marl.kernels.vectors import (
    Matrix,
    at,
    dense,
    filled,
    from_row,
    get,
    if_less,
    load,
    store,
    transposed,
)

TILE = 48
# A matrix is transposed in strips as wide as a line of the cache, so that each is written once.
STRIP = 16
ACTIVATIONS = {None: LINEAR, "relu": RELU, "tanh": TANH}
# What a kernel knows of a layer: its sizes, those rounded up to whole vectors, and addresses.
LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("inputs", "outputs", "input_width", "width", "activation"),
            "part",  # which thread's table this is
            "weight",  # torch's own [outputs, inputs]
            "bias",  # torch's own [outputs]
            "out",  # [rows, width]
            "across",  # [inputs + 1, width]: the weight transposed, and then the bias
            "padded",  # [outputs, input_width]: the weight
            "total",  # the gradient, laid out as `across`
            "delta",  # [TILE, width]: the gradient of a tile's sums, before the activation
            "zeros",  # [input_width]
        )
    ]
)
_IS_PLACE = np.arange(len(LAYER.names or ())) >= 8


def rounded_up(size: int) -> int:
    return -(-size // LANES) * LANES


def matrix(tensor: Tensor | None) -> Matrix:
    """None is a matrix with no address."""
    if tensor is None:
        return 0, 0, 0
    return tensor.data_ptr(), 4 * tensor.stride(0), 4 * tensor.stride(1)


class Stack:
    """The memory in which kernels run some layers on about so many `rows`, on one thread or more.

    Attributes:
        outputs: Each layer's [rows, width], if they are to be kept for going backward.
        parts: For each thread, the table that its kernel is given.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        activations: Sequence[str | None],
        rows: int,
        keep: bool = False,
    ) -> None:
        """`parameters` are each layer's weight and bias, contiguous."""
        shapes = tuple(weight.shape for weight in parameters[::2])
        count = threads.worth(rows * sum(shape.numel() for shape in shapes))
        layout, size = _layout(shapes, tuple(activations), count)
        self.parameters, self._memory = parameters, parameters[0].new_zeros(size)
        table = layout + self._memory.data_ptr() * _IS_PLACE
        table[..., 6:8] = np.reshape([one.data_ptr() for one in parameters], (-1, 2))
        if keep:
            self.outputs = [self._memory.new_empty(rows, rounded_up(one[0])) for one in shapes]
            table[..., 8] = [one.data_ptr() for one in self.outputs]
        self.parts = list(table.view(LAYER)[..., 0])
        self.pack()

    def pack(self) -> None:
        """Read the parameters as they are now."""
        _pack(self.parts[0])

    def each(self, kernel: Callable[..., None], count: int, *given: Any) -> None:
        """Call `kernel(table, begin, end, *given)` for each thread's share of `range(count)`."""
        if (parts := len(self.parts)) == 1:
            return kernel(self.parts[0], 0, count, *given)
        ends = [count * part // parts for part in range(parts + 1)]
        threads.run(lambda i: kernel(self.parts[i], ends[i], ends[i + 1], *given), parts)

    def run(self, x: Tensor) -> Tensor:
        """The last layer's output, where no gradient is wanted."""
        out = self._memory.new_empty(x.shape[0], self.parameters[-1].shape[0])
        self.each(_run, x.shape[0], matrix(x), matrix(out))
        return out

    def add_gradients(self, gradients: Sequence[Tensor]) -> None:
        """Add each parameter's gradient, over all that went backward since the last call."""
        places = np.array([one.data_ptr() for one in gradients], np.int64)
        for layers in self.parts:
            _unpack(layers, places)

    def take_gradients(self) -> list[Tensor]:
        gradients = [torch.zeros_like(one) for one in self.parameters]
        self.add_gradients(gradients)
        return gradients


@cache
def _layout(
    shapes: Sequence[Any], activations: Sequence[str | None], parts: int
) -> tuple[np.ndarray, int]:
    """The tables with places in a stack's own memory for addresses, and the floats in that."""
    table, size = np.zeros((parts, len(shapes)), LAYER), 0
    for layer, (outputs, inputs), name in zip(table.T, shapes, activations, strict=True):
        input_width, width = rounded_up(inputs), rounded_up(outputs)
        layer[:] = inputs, outputs, input_width, width, ACTIVATIONS[name], *[0] * 9
        layer["part"] = range(parts)
        across = (inputs + 1) * width
        shared = {"across": across, "padded": outputs * input_width, "zeros": input_width}
        own = {"out": TILE * width, "total": across, "delta": TILE * width}
        for key, floats in (shared | own).items():
            layer[key] = 4 * (size + floats * np.arange(parts) * (key in own))
            size += floats * (parts if key in own else 1)
    return table[..., None].view(np.int64), size


@kernel
def _pack(layers: Any) -> None:
    for layer in layers:
        weight, across = dense(layer.weight, layer.inputs), dense(layer.across, layer.width)
        padded = dense(layer.padded, layer.input_width)
        for i in range(layer.outputs):
            store(at(across, layer.inputs, i), get(layer.bias + 4 * i))
            for j in range(layer.inputs):
                store(at(padded, i, j), get(at(weight, i, j)))
        for first in range(0, layer.outputs, STRIP):
            for j in range(layer.inputs):
                for i in range(first, min(first + STRIP, layer.outputs)):
                    store(at(across, j, i), get(at(weight, i, j)))


@kernel
def _unpack(layers: Any, places: Any) -> None:
    for index in range(len(layers)):
        layer = layers[index]
        weight, total = dense(places[2 * index], layer.inputs), dense(layer.total, layer.width)
        for i in range(layer.outputs):
            bias = places[2 * index + 1] + 4 * i
            store(bias, get(bias) + get(at(total, layer.inputs, i)))
            for j in range(layer.inputs):
                store(at(weight, i, j), get(at(weight, i, j)) + get(at(total, j, i)))
        for place in range(0, (layer.inputs + 1) * layer.width, LANES):
            store(layer.total + 4 * place, filled(0.0))


@inner
def forward_tile(layers: Any, x: Matrix, first: int, rows: int) -> None:
    """Run the rows of `x`, into each layer's `out` from its row `first`."""
    for layer in layers:
        out, across = (
            from_row(dense(layer.out, layer.width), first),
            dense(layer.across, layer.width),
        )
        start, depth = dense(at(across, layer.inputs, 0), 0), layer.inputs
        if is_sparse(x, rows, layer.inputs):
            # With no depth, a product only copies the bias, or applies the activation.
            depth = 0
            product(out, start, x, across, out, (rows, layer.width, depth), np.int64(LINEAR))
            add_product(x, out, across, (rows, layer.inputs, layer.width), np.bool_(True))
            start = out
        product(out, start, x, across, out, (rows, layer.width, depth), layer.activation)
        x = out


@inner
def backward_tile(layers: Any, x: Matrix, first: int, rows: int, x_gradient: Matrix) -> None:
    """From the last layer's `delta`, add to each `total`, and to any `x_gradient`."""
    for index in range(len(layers) - 1, -1, -1):
        layer, before = layers[index], layers[max(index - 1, 0)]
        seen = from_row(dense(before.out, before.width), first) if index else x
        delta, total = dense(layer.delta, layer.width), dense(layer.total, layer.width)
        shape = layer.inputs, layer.width, rows
        if is_sparse(seen, rows, layer.inputs):
            add_product(seen, delta, total, (rows, layer.inputs, layer.width), np.bool_(False))
        else:
            product(total, total, transposed(seen), delta, total, shape, np.int64(LINEAR))
        for column in range(0, layer.width, LANES):
            sums = filled(0.0)
            for row in range(rows):
                sums = sums + load(at(delta, row, column))
            bias = at(total, layer.inputs, column)
            store(bias, load(bias) + sums)
        weight, shape = (
            dense(layer.padded, layer.input_width),
            (rows, layer.input_width, layer.outputs),
        )
        if index:
            below, zeros = dense(before.delta, before.width), dense(layer.zeros, 0)
            product(below, zeros, delta, weight, seen, shape, SLOPE + before.activation)
        elif x_gradient[0]:
            product(x_gradient, x_gradient, delta, weight, seen, shape, np.int64(LINEAR))


@kernel
def forward(layers: Any, begin: int, end: int, x: Matrix) -> None:
    for first in range(begin, end, TILE):
        forward_tile(layers, from_row(x, first), first, min(TILE, end - first))


@kernel
def _run(layers: Any, begin: int, end: int, x: Matrix, out: Matrix) -> None:
    last = layers[len(layers) - 1]
    tile, whole = dense(last.out, last.width), last.outputs - last.outputs % LANES
    for first in range(begin, end, TILE):
        count = min(TILE, end - first)
        forward_tile(layers, from_row(x, first), first * 0, count)
        for row in range(count):
            for column in range(0, whole, LANES):
                store(at(out, first + row, column), load(at(tile, row, column)))
            for column in range(whole, last.outputs):
                store(at(out, first + row, column), get(at(tile, row, column)))


@kernel
def backward(
    layers: Any, begin: int, end: int, x: Matrix, gradient: Matrix, x_gradient: Matrix
) -> None:
    """After `forward`, from the `gradient` [rows, width] of what it gave."""
    last = layers[len(layers) - 1]
    out, delta = dense(last.out, last.width), dense(last.delta, last.width)
    for first in range(begin, end, TILE):
        count = min(TILE, end - first)
        for row in range(count):
            for column in range(0, last.width, LANES):
                value = load(at(gradient, first + row, column))
                if last.activation == RELU:
                    value = if_less(0.0, load(at(out, first + row, column)), value, 0.0)
                elif last.activation == TANH:
                    output = load(at(out, first + row, column))
                    value = value - value * output * output
                store(at(delta, row, column), value)
        backward_tile(layers, from_row(x, first), first, count, from_row(x_gradient, first))
