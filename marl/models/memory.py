"""Recurrent cells whose whole state is one vector, and how they run through time."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from marl.kernels import layers


class Gru(nn.Module):
    """A GRU cell, whose state is its output."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(width, size)
        self.size = self.state_size = size

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = layers.gru_step(self.cell, x, state)
        return state, state


class Lstm(nn.Module):
    """An LSTM cell, whose state is its output and its cell side by side."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width, size)
        self.size, self.state_size = size, 2 * size

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output, cell = self.cell(x, state.chunk(2, dim=1))
        return output, torch.cat([output, cell], dim=1)


def unroll(
    cell: nn.Module, x: Tensor, state: Tensor, first: Tensor, acted: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Run N sequences of L steps.

    Args:
        x: [L * N, width], time first.
        state: [N, state_size] before the first step.
        first: Bool [L, N]. A life starts here, so the state is cleared before the step.
        acted: Bool [L, N]. Elsewhere it was not the agent's turn, and its state stays as it was.
            None if every step counts.

    Returns:
        The outputs [L * N, size], and the state after the last step.
    """
    if type(cell) is Gru and layers.are_plain(cell) and layers.is_plain_gru(cell.cell):
        return layers.gru(_step_by_step, cell.cell, x, state, first, acted)
    return _step_by_step(cell, x, state, first, acted)


def _step_by_step(
    cell: Callable[..., tuple[Tensor, Tensor]],
    x: Tensor,
    state: Tensor,
    first: Tensor,
    acted: Tensor | None,
) -> tuple[Tensor, Tensor]:
    restarts = first.any(dim=1).tolist()
    complete = [True] * len(first) if acted is None else acted.all(dim=1).tolist()
    outputs = []
    for t, step in enumerate(x.unflatten(0, first.shape).unbind()):
        if restarts[t]:
            state = state * ~first[t, :, None]
        output, after = cell(step, state)
        state = (
            after if acted is None or complete[t] else torch.where(acted[t, :, None], after, state)
        )
        outputs.append(output)
    return torch.cat(outputs), state
