"""Draws discrete actions from their logits."""

import math
from typing import Any

from marl.kernels.compiling import kernel


@kernel
def draw(logits: Any, legal: Any, sizes: Any, chances: Any, actions: Any, log_probs: Any) -> None:
    """Fill `actions` and `log_probs`, from uniform `chances` [N, parts]. `logits` are spent.

    An empty `legal` forbids nothing. Rounding never picks an option that has no chance.
    """
    for row in range(len(logits)):
        begin, log_prob, own = 0, 0.0, logits[row]
        for part in range(len(sizes)):
            end, top, total = begin + sizes[part], -math.inf, 0.0
            for j in range(begin, end):
                if len(legal) and not legal[row, j]:
                    own[j] = -1e9
                top = max(top, own[j])
            for j in range(begin, end):
                own[j] = math.exp(own[j] - own.dtype.type(top))
                total += own[j]
            left, chosen = chances[row, part] * total, begin
            for j in range(begin, end):
                if left >= 0 and own[j] > 0:
                    chosen = j
                left -= own[j]
            actions[row, part], log_prob = chosen - begin, log_prob + math.log(own[chosen] / total)
            begin = end
        log_probs[row] = log_prob
