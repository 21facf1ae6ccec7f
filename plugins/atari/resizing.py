"""Shrinks a screen to the same bytes as SuperSuit's `resize_v1`, in a fraction of its time."""

import contextlib

import numba
import numpy as np


def resized(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear scaling of [height, width, channels], after halving any side over twice too long.

    Shrinking to under a half in one go skips whole lines, and a shot can be one line high.
    """
    while len(frame) > 2 * height:
        frame = _halved(np.ascontiguousarray(frame))
    while frame.shape[1] > 2 * width:
        frame = _halved(np.ascontiguousarray(frame.swapaxes(0, 1))).swapaxes(0, 1)
    return _bilinear(np.ascontiguousarray(frame), height, width)


@numba.njit
def _halved(frame: np.ndarray) -> np.ndarray:
    """The mean of each pair of lines. An odd line out stays as it is."""
    lines = frame.reshape(len(frame), -1)
    out = np.empty(((len(frame) + 1) // 2, lines.shape[1]), np.uint8)
    for i in range(len(out)):
        upper, lower, line = lines[2 * i], lines[min(2 * i + 1, len(frame) - 1)], out[i]
        for j in range(len(line)):
            line[j] = (upper[j] + lower[j]) >> 1
    return out.reshape(len(out), *frame.shape[1:])


@numba.njit
def _bilinear(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    rows, columns, channels = frame.shape
    one, half, unit = np.float32(1), np.float32(0.5), np.float32(1 / 255)
    lines, line = frame.reshape(rows, -1), np.empty(columns * channels, np.float32)
    out = np.empty((height, width * channels), np.uint8)
    lefts, shares = np.empty(width * channels, np.uint32), np.empty(width * channels, np.float32)
    for j in range(len(lefts)):
        x = (np.float32(j // channels) + half) * (np.float32(columns - 1) / np.float32(width))
        lefts[j], shares[j] = int(x) * channels + j % channels, x - np.float32(int(x))
    for i in range(height):
        y = (np.float32(i) + half) * (np.float32(rows - 1) / np.float32(height))
        upper, lower, share = lines[int(y)], lines[int(y) + 1], y - np.float32(int(y))
        for j in range(len(line)):
            line[j] = upper[j] * unit * (one - share) + lower[j] * unit * share
        for j in range(len(lefts)):
            left, right = line[lefts[j]], line[lefts[j] + np.uint32(channels)]
            out[i, j] = (left * (one - shares[j]) + right * shares[j]) * np.float32(255)
    return out.reshape(height, width, channels)


# With nowhere to write, each process compiles for itself.
with contextlib.suppress(RuntimeError):
    _halved.enable_caching()
    _bilinear.enable_caching()
