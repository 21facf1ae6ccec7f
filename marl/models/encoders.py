"""From an observation to a vector of `size` features."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from marl.envs.spaces import is_picture
from marl.kernels import layers as fast
from marl.models.plugin import Shape

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)
# A CNN halves its feature map until neither side is longer, so any picture gives a small head.
LARGEST_MAP = 12


def orthogonal(layer: Layer, gain: float = math.sqrt(2)) -> Layer:
    """Give a layer orthogonal weights and zero biases."""
    assert layer.bias is not None
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Mlp(nn.Module):
    """Dense layers, each with its activation."""

    def __init__(self, length: int, hidden: Sequence[int], activation: str) -> None:
        super().__init__()
        widths = [length, *hidden]
        self.layers = nn.ModuleList(orthogonal(nn.Linear(*pair)) for pair in pairwise(widths))
        self.activations = [activation] * len(hidden)
        self.size = widths[-1]

    def forward(self, x: Tensor) -> Tensor:
        return fast.dense(x.flatten(1), list(self.layers), self.activations)


class LayerNormed(nn.Module):
    """An encoder with layer normalisation: before each of an `Mlp`'s activations, or else last."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder, self.size = encoder, encoder.size

    def forward(self, x: Tensor) -> Tensor:
        if type(mlp := self.encoder) is not Mlp:
            return nn.functional.layer_norm(self.encoder(x), (self.size,))
        x = x.flatten(1)
        for layer, name in zip(mlp.layers, mlp.activations, strict=True):
            x = fast.dense(x, [layer], [None])
            x = fast.ACTIVATIONS[name](nn.functional.layer_norm(x, x.shape[-1:]))
        return x


class Cnn(nn.Module):
    """Convolutions given as (channels, kernel, stride), then one dense layer."""

    def __init__(self, shape: Shape, layers: Sequence[tuple[int, int, int]], size: int) -> None:
        super().__init__()
        height, width, depth = shape
        board = not is_picture(shape)
        pending = list(layers)
        self.layers = nn.ModuleList()
        while pending or max(height, width) > LARGEST_MAP:
            channels, kernel, stride = pending.pop(0) if pending else (depth, 3, 2)
            padding = 0
            if board and len(self.layers) < len(layers):
                kernel, stride, padding = 3, 1, 1
            elif kernel > min(height, width):
                kernel, padding = 3, 1
            self.layers.append(orthogonal(nn.Conv2d(depth, channels, kernel, stride, padding)))
            height, width = ((n + 2 * padding - kernel) // stride + 1 for n in (height, width))
            depth = channels
        self.dense = orthogonal(nn.Linear(height * width * depth, size))
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        # Only the axes' names change: memory stays channels-last, which the CPU kernels prefer.
        x = x.permute(0, 3, 1, 2)
        for layer in self.layers:
            x = layer(x).relu_()
        return self.dense(x.permute(0, 2, 3, 1).flatten(1)).relu_()


class Resnet(nn.Module):
    """Residual 3x3 convolutions that keep a board's size, then one dense layer."""

    def __init__(self, shape: Shape, planes: int, blocks: int, size: int) -> None:
        super().__init__()
        height, width, depth = shape
        self.stem = orthogonal(nn.Conv2d(depth, planes, 3, padding=1))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                orthogonal(nn.Conv2d(planes, planes, 3, padding=1)),
                nn.ReLU(inplace=True),
                # A block starts close to the identity, so depth needs no batch normalisation.
                orthogonal(nn.Conv2d(planes, planes, 3, padding=1), gain=0.1),
            )
            for _ in range(blocks)
        )
        self.dense = orthogonal(nn.Linear(height * width * planes, size))
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x.permute(0, 3, 1, 2)).relu_()
        for block in self.blocks:
            x = (x + block(x)).relu_()
        return self.dense(x.permute(0, 2, 3, 1).flatten(1)).relu_()


class Concatenation(nn.Module):
    """The features of some parts of an observation, each from its own encoder, and the rest's."""

    def __init__(self, encoders: Mapping[str, Any], rest: Any) -> None:
        super().__init__()
        self._names, self.rest = list(encoders), rest
        self.encoders = nn.ModuleList(encoders.values())
        self.size = sum(one.size for one in (*encoders.values(), rest) if one is not None)

    def forward(self, parts: Mapping[str, Tensor]) -> Tensor:
        features = [one(parts[name]) for name, one in zip(self._names, self.encoders, strict=True)]
        if self.rest is not None:
            others = [x for name, x in parts.items() if name not in self._names]
            features.append(self.rest(torch.cat(others, dim=1)))
        return torch.cat(features, dim=1)
