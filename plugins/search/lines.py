"""The network of `model=lines`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from marl import UserError

# Along a row, down a column, and down each diagonal.
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# An entry of the table is seldom used, and at this scale Adam moves it fast enough.
GAIN = 3


class Lines(nn.Module):
    """A cell's features are a sum over the lines through it. Dense layers read those and the board.

    What a line adds is looked up in a learned table: by its direction, by what it holds, and by the
    cell's place in it.
    """

    digits: Tensor
    firsts: Tensor
    cells: Tensor

    def __init__(
        self, shape: tuple[int, ...], length: int, features: int, hidden: Sequence[int]
    ) -> None:
        super().__init__()
        self._area, planes = shape[0] * shape[1], shape[2]
        directions, cells = lines_of(shape[0], shape[1], length)
        patterns, powers = 2 ** (length * planes), 2 ** np.arange(length * planes)
        digits = np.zeros((self._area, len(cells), planes), np.float32)
        digits[cells, np.arange(len(cells))[:, None]] = powers.reshape(length, planes)
        for name, array in {
            "digits": digits.transpose(0, 2, 1).reshape(-1, len(cells)),
            "firsts": (directions * patterns).astype(np.float32),
            "cells": cells,
        }.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        self.table = nn.Parameter(torch.randn(len(DIRECTIONS) * patterns, length, features) / 20)
        widths = [self._area * (planes + features), *hidden]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.size = widths[-1]

    def forward(self, x: Tensor) -> Tensor:
        board = x.flatten(1)
        x = torch.cat([board, self.features(board).flatten(1).relu()], dim=1)
        for layer in self.layers:
            x = layer(x).relu_()
        return x

    def features(self, board: Tensor) -> Tensor:
        """[N, cells, features]. Torch's own way of adding them takes ten times as long on a CPU."""
        if self.training and not torch.equal(board, board.square()):
            raise UserError(
                "model=lines reads a board of 0s and 1s, and this one holds other numbers. Give "
                "each kind of mark a plane and set model.agent_id=false, or use model=auto."
            )
        entries = torch.addmm(self.firsts, (board > 0).float(), self.digits).long()
        table = GAIN * self.table
        if board.is_cpu and not torch.compiler.is_compiling():
            return _Sums.apply(table, entries.numpy(), self.cells.numpy(), self._area)
        places = nn.functional.one_hot(self.cells.flatten(), self._area).float()
        return places.T @ table[entries].flatten(1, 2)


def lines_of(height: int, width: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """For each line that fits on the board: its direction [L], and its cells [L, length]."""
    steps = np.arange(length)
    found = [
        (direction, (row + down * steps) * width + column + right * steps)
        for direction, (down, right) in enumerate(DIRECTIONS)
        for row, column in np.ndindex(height, width)
        if row + down * steps[-1] < height and 0 <= column + right * steps[-1] < width
    ]
    directions, cells = zip(*found, strict=True)
    return np.array(directions), np.array(cells)


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, entries: np.ndarray, cells: np.ndarray, area: int) -> Any:
        ctx.kept = table.shape, entries, cells
        sums = table.new_zeros(len(entries), area, table.shape[2])
        _add(table.detach().numpy(), entries, cells, sums.numpy(), False)
        return sums

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Any:
        shape, entries, cells = ctx.kept
        table = gradient.new_zeros(shape)
        _add(table.numpy(), entries, cells, gradient.contiguous().numpy(), True)
        return table, None, None, None


@njit(cache=True, nogil=True)
def _add(
    table: np.ndarray, entries: np.ndarray, cells: np.ndarray, sums: np.ndarray, back: bool
) -> None:
    """Add each line's entry of the table to its cells' sums, or going `back` those to it."""
    for board in range(len(entries)):
        for line in range(len(cells)):
            entry = np.uint32(entries[board, line])
            for place in range(cells.shape[1]):
                cell = np.uint32(cells[line, place])
                for feature in range(table.shape[2]):
                    if back:
                        table[entry, place, feature] += sums[board, cell, feature]
                    else:
                        sums[board, cell, feature] += table[entry, place, feature]
