"""PPO's built-in losses, so that a tile goes through the layers, the loss and back in the cache.

`algorithms/ppo/losses.py` defines them, and a test holds these to it.
A loss works on a sheet whose columns are the tile's moves, so that a vector is LANES moves.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl.kernels.compiling import LANES, inner, kernel
from marl.kernels.layers import line_up
from marl.kernels.stack import TILE, Stack, backward_tile, forward_tile, matrix, rounded_up
from marl.kernels.vectors import (
    Matrix,
    at,
    clamp,
    dense,
    exp,
    filled,
    fma,
    from_row,
    get,
    if_less,
    load,
    log,
    store,
)

CHOICES, GAUSSIAN, VALUE = 0, 1, 2
# The sheet's first rows: what each move is given, and what is found for it. The network's outputs
# follow, then the parts of the action, and then as many rows as outputs to work in.
OLD, GOAL, LOSS, LOG_RATIO, ENTROPY, OUTPUTS = range(6)
ILLEGAL = -1e9
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


@inner
def _surrogate(sheet: Matrix, log_prob: Any, entropy: Any, clip: float) -> Any:
    """Note the clipped loss, and give minus its slope by the log-probability."""
    log_ratio, advantage = log_prob - load(at(sheet, OLD, 0)), load(at(sheet, GOAL, 0))
    ratio = exp(log_ratio)
    plain, clipped = ratio * advantage, clamp(ratio, 1 - clip, 1 + clip) * advantage
    store(at(sheet, LOSS, 0), 0.0 - if_less(clipped, plain, clipped, plain))
    store(at(sheet, LOG_RATIO, 0), log_ratio)
    store(at(sheet, ENTROPY, 0), entropy)
    return if_less(clipped, plain, 0.0, plain)


@inner
def _is(action: Any, option: int) -> Any:
    return if_less(action, option - 0.5, 0.0, if_less(action, option + 0.5, 1.0, 0.0))


@inner
def _choices(sheet: Matrix, z: Matrix, actions: Matrix, work: Matrix, sizes: Any, ppo: Any) -> None:
    """Turn logits `z` into their gradient, by way of their log-probabilities."""
    clip, bonus = ppo
    log_prob, entropy, begin = filled(0.0), filled(0.0), 0
    for part in range(len(sizes)):
        end, top, total, own = begin + sizes[part], load(at(z, begin, 0)), filled(0.0), filled(0.0)
        for j in range(begin, end):
            top = if_less(top, load(at(z, j, 0)), load(at(z, j, 0)), top)
        for j in range(begin, end):
            store(at(work, j, 0), exp(load(at(z, j, 0)) - top))
            total = total + load(at(work, j, 0))
        share, log_total, action = 1.0 / total, log(total), load(at(actions, part, 0))
        for j in range(begin, end):
            p, log_p = load(at(work, j, 0)) * share, load(at(z, j, 0)) - top - log_total
            log_prob, own = fma(_is(action, j - begin), log_p, log_prob), own - p * log_p
            store(at(work, j, 0), p)
            store(at(z, j, 0), log_p)
        for j in range(begin, end):
            store(at(z, j, 0), bonus * load(at(work, j, 0)) * (load(at(z, j, 0)) + own))
            store(at(work, j, 0), load(at(work, j, 0)) - _is(action, j - begin))
        entropy, begin = entropy + own, end
    pull = _surrogate(sheet, log_prob, entropy, clip)
    for j in range(begin):
        store(at(z, j, 0), fma(pull, load(at(work, j, 0)), load(at(z, j, 0))))


@inner
def _gaussian(
    sheet: Matrix, z: Matrix, actions: Matrix, work: Matrix, log_std: Any, ppo: Any
) -> None:
    """Turn means `z` into their gradient, and leave that of `log_std` in `work`."""
    clip, bonus = ppo
    log_prob, entropy = filled(0.0), filled(0.0)
    for j in range(len(log_std)):
        precision = exp(filled(-log_std[j]))
        error = (load(at(actions, j, 0)) - load(at(z, j, 0))) * precision
        log_prob = log_prob - 0.5 * error * error - (log_std[j] + LOG_SQRT_2PI)
        entropy = entropy + (log_std[j] + 0.5 + LOG_SQRT_2PI)
        store(at(z, j, 0), error * precision)
        store(at(work, j, 0), 1.0 - error * error)
    pull = _surrogate(sheet, log_prob, entropy, clip)
    for j in range(len(log_std)):
        store(at(z, j, 0), 0.0 - pull * load(at(z, j, 0)))
        store(at(work, j, 0), pull * load(at(work, j, 0)) - bonus)


@inner
def _value(sheet: Matrix, z: Matrix, ppo: Any) -> None:
    """Turn values `z` into their gradient. An infinite clip or delta is none."""
    clip, delta = ppo
    value, old, target = load(at(z, 0, 0)), load(at(sheet, OLD, 0)), load(at(sheet, GOAL, 0))
    # It is exactly 0 inside the clip, where both losses are then the same.
    excess = value - old - clamp(value - old, -clip, clip)
    error, clipped_error = value - target, value - excess - target
    slope, clipped_slope = clamp(error, -delta, delta), clamp(clipped_error, -delta, delta)
    loss = slope * (error + error - slope)
    clipped = clipped_slope * (clipped_error + clipped_error - clipped_slope)
    store(at(sheet, LOSS, 0), if_less(loss, clipped, clipped, loss))
    store(at(z, 0, 0), if_less(loss, clipped, 0.0, slope + slope))


@kernel
def _gradient(
    layers: Any, begin: int, end: int, cells: Any, given: Any, loss: Any, results: Any
) -> None:
    seen, rows, old, goal, real, actions, legal = given
    kind, sizes, log_std, ppo, scale = loss
    scratch, found, log_std_gradients, x_gradient = results
    # Each thread has a place of its own to work in.
    part = layers[0].part
    x, sheet = dense(scratch[part, 0], layers[0].inputs), dense(scratch[part, 1], np.int64(TILE))
    log_std_gradient = log_std_gradients[part]
    last, inputs = layers[len(layers) - 1], layers[0].inputs
    out, delta = dense(last.out, last.width), dense(last.delta, last.width)
    chosen_row, whole = OUTPUTS + last.outputs, inputs - inputs % LANES
    work_row = chosen_row + actions.shape[1]
    for first in range(begin, end, TILE):
        count, top = min(TILE, end - first), first * 0
        for i in range(count):
            cell, row = cells[first + i], rows[first + i]
            for j in range(0, whole, LANES):
                store(at(x, i, j), load(at(seen, row, j)))
            for j in range(whole, inputs):
                store(at(x, i, j), get(at(seen, row, j)))
            store(at(sheet, OLD, i), old[cell])
            store(at(sheet, GOAL, i), goal[cell])
            for j in range(actions.shape[1]):
                store(at(sheet, chosen_row + j, i), actions[cell, j])
        forward_tile(layers, x, top, count)
        for i in range(count):
            for j in range(last.outputs):
                allowed = not len(legal) or legal[cells[first + i], j]
                store(at(sheet, OUTPUTS + j, i), get(at(out, i, j)) if allowed else ILLEGAL)
        for i in range(0, count, LANES):
            own = at(sheet, 0, i), sheet[1], sheet[2]
            z, chosen = from_row(own, OUTPUTS), from_row(own, chosen_row)
            if kind == CHOICES:
                _choices(own, z, chosen, from_row(own, work_row), sizes, ppo)
            elif kind == GAUSSIAN:
                _gaussian(own, z, chosen, from_row(own, work_row), log_std, ppo)
            else:
                _value(own, z, ppo)
        for i in range(count):
            cell = cells[first + i]
            for j in range(last.outputs):
                allowed = real[cell] and (not len(legal) or legal[cell, j])
                store(at(delta, i, j), scale * get(at(sheet, OUTPUTS + j, i)) if allowed else 0.0)
            for j in range(len(log_std) if real[cell] else 0):
                log_std_gradient[j] += scale * get(at(sheet, work_row + j, i))
            for j in range(len(found)):
                found[j, first + i] = get(at(sheet, LOSS + j, i))
        backward_tile(layers, x, top, count, from_row(x_gradient, first))


class FusedLoss:
    """Some dense layers with an actor's loss on top, or without `actions` a critic's.

    Args:
        old, goal: For each of a batch's cells. For an actor, the log-probability of the move as it
            was played and its advantage. For a critic, its value then and its target.
        real: Bool, false in a cell that holds no move.
        actions, legal, choices, log_std: As the actor's distribution takes them.
    """

    def __init__(
        self,
        stack: Stack,
        old: Tensor,
        goal: Tensor,
        real: np.ndarray,
        actions: Tensor | None = None,
        legal: Tensor | None = None,
        choices: Sequence[int] = (),
        log_std: Tensor | None = None,
    ) -> None:
        self._stack, self._log_std = stack, log_std
        chosen, allowed = _array(actions, np.float32, 2), _array(legal, bool, 2)
        moves = _array(old, np.float32, 1), _array(goal, np.float32, 1)
        spreads = 0 if log_std is None else len(log_std)
        outputs = 1 if actions is None else sum(choices) or spreads
        if not line_up(stack.parameters, outputs):
            shapes = [list(one.shape) for one in stack.parameters[::2]]
            raise ValueError(f"Dense layers of shapes {shapes} do not lead to {outputs} outputs.")
        widths = (), (), (len(choices) or spreads,), (outputs,)
        for column, width in zip((old, goal, actions, legal), widths, strict=True):
            if column is not None and column.shape != (shape := (len(real), *width)):
                raise ValueError(f"A column of the batch no longer has its shape {list(shape)}.")
        self._columns = *moves, np.require(real, bool, ["C", "W"]), chosen, allowed
        kind = VALUE if actions is None else CHOICES if choices else GAUSSIAN
        self._kind = kind, np.array(choices, np.int64)
        first, rows = stack.parameters[0], OUTPUTS + 2 * len(stack.parameters[-1]) + chosen.shape[1]
        sizes = TILE * first.shape[1], TILE * rows
        self._memory = [[first.new_zeros(size) for size in sizes] for _ in stack.parts]
        self._scratch = np.array([[one.data_ptr() for one in own] for own in self._memory])

    def backward(
        self, x: Tensor, rows: np.ndarray, cells: np.ndarray, *numbers: float
    ) -> tuple[np.ndarray, Tensor | None]:
        """Add the gradient of the loss of N `cells`, whose inputs are those `rows` of `x`.

        Args:
            numbers: What the summed loss is multiplied by; how far the ratio or the value may move;
                and the entropy's weight, or Huber's delta.

        Returns:
            [3, N]: the surrogate or value loss, and an actor's log-ratio and entropy. And the
            gradient of those rows, if `x` requires one.
        """
        stack, size, (scale, *limits) = (
            self._stack,
            self._stack.parameters[0].shape[1],
            map(float, numbers),
        )
        if x.shape[1:] != (size,) or x.dtype != torch.float32 or len(x) <= rows.max():
            raise ValueError(
                f"A dense layer that takes {size} float32 numbers for each move was given "
                f"{x.dtype} {tuple(x.shape)}. Check the `size` of the model's modules."
            )
        x, found = x.contiguous(), np.empty((3, len(cells)), np.float32)
        below = x.new_zeros(len(cells), rounded_up(size)) if x.requires_grad else None
        log_std = _array(self._log_std, np.float32, 1)
        log_std_gradient = np.zeros((len(stack.parts), len(log_std)), np.float32)
        # `parameter.data = ...` moves a parameter, and frees the memory where it was.
        for name, start in (("weight", 0), ("bias", 1)):
            stack.parts[0][name] = [one.data_ptr() for one in stack.parameters[start::2]]
        stack.pack()
        stack.each(
            _gradient,
            len(cells),
            cells,
            (matrix(x), rows, *self._columns),
            (*self._kind, log_std, tuple(limits), scale),
            (self._scratch, found, log_std_gradient, matrix(below)),
        )
        stack.add_gradients([_grad(one) for one in stack.parameters])
        if self._log_std is not None and self._log_std.requires_grad:
            self._log_std.backward(torch.from_numpy(log_std_gradient.sum(0)))
        return found, None if below is None else below[:, :size]


def _array(tensor: Tensor | None, kind: type, axes: int) -> np.ndarray:
    """Of one type whatever it was given, so that the kernel is compiled once. None is empty."""
    if tensor is None:
        return np.zeros((0,) * axes, kind)
    return np.ascontiguousarray(tensor.detach().numpy(), kind)


def _grad(parameter: Tensor) -> Tensor:
    if not parameter.requires_grad:
        return torch.zeros_like(parameter)
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad
