"""The network of `model=othello_pointer`."""

import torch
from torch import Tensor, nn

from marl_plugins.othello_board import joystick

# How many ways it can tell apart in which a square may lie from the cursor.
BEARINGS = 16
# How far it looks along a line.
REACH = 6


class Pointer(nn.Module):
    """Attention over the empty squares, which reads out where they lie from the cursor.

    A square is scored from the eight lines that lead away from it, which one layer reads alike.
    What an offset from the cursor adds to that score, and what it means for the joystick, are
    learned tables: the network is told neither which moves are legal nor which action goes where.
    """

    lines: Tensor
    offsets: Tensor

    def __init__(self, line_width: int, square_width: int) -> None:
        super().__init__()
        self.line = nn.Parameter(torch.randn(line_width, 2 * REACH) / 3)
        self.line_bias = nn.Parameter(torch.zeros(line_width, 1))
        self.square = nn.Parameter(torch.randn(square_width, 2 * line_width) / 16)
        self.places = nn.Parameter(torch.zeros(square_width, 64, 1))
        self.score = nn.Parameter(torch.randn(square_width) / 64)
        self.by_offset = nn.Parameter(torch.randn(15 * 15, 1 + BEARINGS) / 100)
        places = (torch.arange(8)[:, None] * 15 + torch.arange(8)).flatten()
        self.register_buffer("offsets", places - places[:, None] + 7 * 16, persistent=False)
        self.register_buffer("lines", _lines(), persistent=False)
        self.size = BEARINGS + square_width

    def forward(self, x: Tensor) -> Tensor:
        own, rival, flash = x.flatten(1, 2).unbind(2)
        squares = self._squares(own - rival, 1 - own - rival)
        # Few weights carry much here, and at this scale Adam moves them fast enough.
        table = 10 * self.by_offset
        scores = (self.score @ squares.flatten(1)).view(64, -1).T - 30 * (own + rival)
        # A cursor that does not show is most likely on one of the player's own discs.
        cursor = flash + own * (1 - flash.amax(1, keepdim=True))
        cursor = cursor / cursor.sum(1, keepdim=True).clamp(min=1)
        attention = (scores + cursor @ table[:, 0][self.offsets]).softmax(1)
        bearings = cursor @ table[:, 1:].softmax(1)[self.offsets].flatten(1)
        read = (attention[:, None] @ bearings.view(-1, 64, BEARINGS))[:, 0]
        return torch.cat([(BEARINGS * read + 1e-3).log(), squares.mean(1).T / 4], dim=1)

    def _squares(self, discs: Tensor, empty: Tensor) -> Tensor:
        """[width, 64, N]. With the batch last, a line is gathered as whole rows."""
        planes = nn.functional.pad(torch.stack([discs.T, empty.T]), (0, 0, 0, 1))
        along = planes.index_select(1, self.lines).view(2 * REACH, -1)
        read = torch.addmm(self.line_bias, self.line, along).relu_()
        # The four straight lines are added up, and so are the four diagonal ones.
        summed = read.view(self.square.shape[1], 4, -1).sum(1)
        return (self.square @ summed).view(len(self.square), 64, -1).add_(self.places).relu_()


def _lines() -> Tensor:
    """The squares along each line from each square, as [REACH * 8 * 64]. 64 is off the board."""
    starts = torch.cartesian_prod(torch.arange(8), torch.arange(8))
    shifts = torch.tensor(joystick.SHIFTS[joystick.FIRE + 1 :].tolist())
    places = starts + torch.arange(1, REACH + 1).view(-1, 1, 1, 1) * shifts[:, None]
    inside = ((places >= 0) & (places < 8)).all(3)
    return (8 * places[..., 0] + places[..., 1]).where(inside, 64).flatten()
