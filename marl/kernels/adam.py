"""A step of Adam with its clipping, in two passes over flat arrays."""

import math
from typing import Any

import numpy as np

from marl.kernels.compiling import LANES, kernel


@kernel
def step(values: Any, gradient: Any, mean: Any, square: Any, sums: Any, numbers: Any) -> float:
    """As `FlatAdam` does it with torch. `sums` is LANES float64 to work in. Gives the norm."""
    max_norm, mean_rate, square_rate, epsilon, size = numbers
    whole, total = len(gradient) - len(gradient) % LANES, 0.0
    for lane in range(LANES):
        sums[lane] = 0.0
    for first in range(0, whole, LANES):
        for lane in range(LANES):
            sums[lane] += np.float64(gradient[first + lane]) ** 2
    for place in range(whole, len(gradient)):
        total += np.float64(gradient[place]) ** 2
    for lane in range(LANES):
        total += sums[lane]
    norm = math.sqrt(total)
    clip = np.float32(1.0 if norm + 1e-6 < max_norm else max_norm / (norm + 1e-6))
    first_rate, second_rate = np.float32(mean_rate), np.float32(square_rate)
    floor, rate = np.float32(epsilon), np.float32(size)
    for i in range(len(gradient)):
        slope = clip * gradient[i]
        mean[i] += first_rate * (slope - mean[i])
        square[i] += second_rate * (slope * slope - square[i])
        values[i] -= rate * mean[i] / (np.sqrt(square[i]) + floor)
        gradient[i] = 0
    return norm
