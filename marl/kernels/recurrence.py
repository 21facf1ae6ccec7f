"""A GRU through whole sequences, forward and back, with the equations of `torch.nn.GRUCell`:

    r = sigmoid(x_r + h_r),  z = sigmoid(x_z + h_z),  n = tanh(x_n + r h_n),  h' = n + z (h - n)

where the x and h with a letter are the thirds of two dense layers, of the input and of the state.
Rows are time first, and a kernel takes the sequences from `begin` to `end`.
The state's size is a whole number of vectors.
"""

from typing import Any

from marl.kernels.compiling import LANES, inner, kernel
from marl.kernels.stack import TILE, backward_tile, forward_tile
from marl.kernels.vectors import (
    Matrix,
    at,
    dense,
    filled,
    fma,
    from_row,
    load,
    sigmoid,
    store,
    tanh,
)


@inner
def _thirds(address: int, size: int) -> tuple[Any, Any, Any]:
    return load(address), load(address + 4 * size), load(address + 8 * size)


@inner
def _store_thirds(address: int, size: int, r: Any, z: Any, n: Any) -> None:
    store(address, r)
    store(address + 4 * size, z)
    store(address + 8 * size, n)


@inner
def _step_tile(layers: Any, x: Matrix, before: Matrix, out: Matrix, top: int, count: int) -> None:
    """One step of some rows. From row `top`, the first layer's `out` is left holding r, z and n."""
    size = layers[1].inputs
    gates = from_row(dense(layers[0].out, 3 * size), top)
    of_state = from_row(dense(layers[1].out, 3 * size), top)
    forward_tile(layers[:1], x, top, count)
    forward_tile(layers[1:], before, top, count)
    # Several short loops overlap their exponentials better than one long one.
    for i in range(count):
        for j in range(0, 2 * size, LANES):
            store(at(gates, i, j), sigmoid(load(at(gates, i, j)) + load(at(of_state, i, j))))
    for i in range(count):
        for j in range(0, size, LANES):
            r, z, x_n = _thirds(at(gates, i, j), size)
            n = tanh(fma(r, load(at(of_state, i, 2 * size + j)), x_n))
            store(at(gates, i, 2 * size + j), n)
            store(at(out, i, j), fma(z, load(at(before, i, j)) - n, n))


@kernel
def step(layers: Any, begin: int, end: int, x: Matrix, before: Matrix, out: Matrix) -> None:
    """One step, of which nothing is kept for `backward`."""
    for top in range(begin, end, TILE):
        own = from_row(x, top), from_row(before, top), from_row(out, top)
        _step_tile(layers, *own, top * 0, min(TILE, end - top))


@kernel
def forward(
    layers: Any,
    begin: int,
    end: int,
    x: Matrix,
    first: Any,
    acted: Any,
    state: Matrix,
    before: Matrix,
    out: Matrix,
) -> None:
    """Fill `out`, and `before` with the state that each step read. `state` becomes the last one."""
    (steps, sequences), size = first.shape, layers[1].inputs
    for tile in range(begin, end, TILE):
        count = min(TILE, end - tile)
        for step in range(steps):
            top = step * sequences + tile
            for i in range(count):
                for j in range(0, size, LANES):
                    if first[step, tile + i]:
                        store(at(state, tile + i, j), filled(0.0))
                    store(at(before, top + i, j), load(at(state, tile + i, j)))
            own = from_row(x, top), from_row(before, top), from_row(out, top)
            _step_tile(layers, *own, top, count)
            for i in range(count):
                for j in range(0, size if acted[step, tile + i] else 0, LANES):
                    store(at(state, tile + i, j), load(at(out, top + i, j)))


@kernel
def backward(
    layers: Any,
    begin: int,
    end: int,
    x: Matrix,
    first: Any,
    acted: Any,
    carried: Matrix,
    before: Matrix,
    gradient: Matrix,
    x_gradient: Matrix,
) -> None:
    """From the `gradient` of `out`. `carried` is the last state's, and becomes the first one's."""
    (steps, sequences), size = first.shape, layers[1].inputs
    gates, of_state = dense(layers[0].out, 3 * size), dense(layers[1].out, 3 * size)
    by_input, by_state = dense(layers[0].delta, 3 * size), dense(layers[1].delta, 3 * size)
    for tile in range(begin, end, TILE):
        count = min(TILE, end - tile)
        for step in range(steps - 1, -1, -1):
            top = step * sequences + tile
            for i in range(count):
                for j in range(0, size, LANES):
                    own, passed = load(at(gradient, top + i, j)), load(at(carried, tile + i, j))
                    if acted[step, tile + i]:
                        own, passed = own + passed, filled(0.0)
                    r, z, n = _thirds(at(gates, top + i, j), size)
                    to_n = own * (1.0 - z) * (1.0 - n * n)
                    to_z = own * (load(at(before, top + i, j)) - n) * z * (1.0 - z)
                    to_r = to_n * load(at(of_state, top + i, 2 * size + j)) * r * (1.0 - r)
                    _store_thirds(at(by_input, i, j), size, to_r, to_z, to_n)
                    _store_thirds(at(by_state, i, j), size, to_r, to_z, to_n * r)
                    store(at(carried, tile + i, j), fma(own, z, passed))
            backward_tile(layers[:1], from_row(x, top), top, count, from_row(x_gradient, top))
            backward_tile(layers[1:], from_row(before, top), top, count, from_row(carried, tile))
            for i in range(count):
                if first[step, tile + i]:
                    for j in range(0, size, LANES):
                        store(at(carried, tile + i, j), filled(0.0))
