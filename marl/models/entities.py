"""An encoder that attends over lists of entities, at a cost that grows with their length alone."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from marl.kernels.layers import Linear
from marl.models.encoders import orthogonal
from marl.models.plugin import Shape

# A head may also attend to nothing, which has this score. So it can count, and read an empty list.
NOTHING = -2.0


class ListAttention(nn.Module):
    """Each head scores every row in the light of a question, and takes their weighted mean."""

    def __init__(self, question: int, row: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.size, self._heads = heads * head_width, (heads, head_width)
        self.row = orthogonal(Linear(row, self.size), gain=math.sqrt(max(2, self.size / row)))
        self.question = orthogonal(Linear(question, self.size), gain=0.5)
        self.score = orthogonal(Linear(self.size, heads), gain=1)
        self.value = orthogonal(Linear(self.size, self.size), gain=1)

    def forward(self, question: Tensor, rows: Tensor, present: Tensor) -> Tensor:
        """[N, size], from [N, question], [N, R, row] and bool [N, R]."""
        # With the rows as the first axis, the softmax and the sum run along whole vectors.
        by_row = (rows.shape[1], -1)
        x = self.row(rows.transpose(0, 1).flatten(0, 1)).unflatten(0, by_row)
        x = (x + self.question(question)).relu_().flatten(0, 1)
        scores = self.score(x).unflatten(0, by_row).masked_fill(~present.T[:, :, None], -1e9)
        weights = torch.cat([torch.full_like(scores[:1], NOTHING), scores]).softmax(0)[1:]
        values = self.value(x).unflatten(0, by_row).unflatten(2, self._heads)
        return (weights[..., None] * values).sum(0).flatten(1)


class Entities(nn.Module):
    """The agent's `own` features ask every list, and later rounds ask with all the answers."""

    def __init__(
        self,
        own: Any,
        widths: Mapping[str, int],
        rounds: int,
        heads: tuple[int, int],
        dense: Callable[[Shape], Any],
    ) -> None:
        super().__init__()
        self.own, self.rounds = own, nn.ModuleList()
        known = first = 1 if own is None else own.size
        for _ in range(rounds):
            self.rounds.append(
                nn.ModuleList(ListAttention(known, row, *heads) for row in widths.values())
            )
            known = first + len(widths) * math.prod(heads)
        self.dense = dense((known,))
        self.size = self.dense.size

    def forward(
        self, parts: Mapping[str, Tensor], lists: Mapping[str, tuple[Tensor, Tensor]]
    ) -> Tensor:
        rows, _ = next(iter(lists.values()))
        known = own = torch.zeros_like(rows[:, 0, :1]) if self.own is None else self.own(parts)
        readers: Any
        for readers in self.rounds:
            answers = [read(known, *one) for read, one in zip(readers, lists.values(), strict=True)]
            known = torch.cat([own, *answers], dim=1)
        return self.dense(known)
