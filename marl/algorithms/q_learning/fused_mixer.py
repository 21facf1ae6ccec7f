"""`Mixer`'s two layers and the squared error, forward and back, as one kernel."""

import math
from typing import Any

import numpy as np

from marl.kernels.compiling import kernel


@kernel
def mix_and_back(
    q: Any,
    w1: Any,
    w2: Any,
    b2: Any,
    b1: Any,
    width: int,
    steepest: Any,
    target: Any,
    weights: Any,
    q_tot: Any,
    by_q: Any,
) -> None:
    """Fill `q_tot`, and add to `by_q` [N, n] the gradient of the weighted squared error.

    `w1` to `b1` are the hypernetworks' outputs before any `abs`, and become their own gradients.
    """
    zero, one = np.float32(0), np.float32(1)
    for row in range(len(q)):
        values, first, second, hidden = q[row], w1[row], w2[row], b1[row]
        mixed = slope = zero
        for j in range(width):
            z, reach = hidden[j], zero
            for a in range(len(values)):
                z += values[a] * abs(first[a * width + j])
                reach += abs(first[a * width + j])
            hidden[j] = z if z > 0 else math.exp(z) - one
            mixed += hidden[j] * abs(second[j])
            slope += reach * abs(second[j])
        excess = max(slope / steepest, one)
        q_tot[row] = mixed / excess + b2[row, 0]

        b2[row, 0] = 2 * weights[row] * (q_tot[row] - target[row])
        by_mixed = b2[row, 0] / excess
        by_slope = -by_mixed * mixed / slope if excess > one else zero
        for j in range(width):
            by_z = by_mixed * abs(second[j]) * min(hidden[j] + one, one)
            by_second = by_mixed * hidden[j]
            for a in range(len(values)):
                weight = first[a * width + j]
                by_q[row, a] += by_z * abs(weight)
                by_second += by_slope * abs(weight)
                by_first = by_z * values[a] + by_slope * abs(second[j])
                first[a * width + j] = by_first * math.copysign(one, weight)
            second[j], hidden[j] = by_second * math.copysign(one, second[j]), by_z
