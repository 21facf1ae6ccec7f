"""Discrete actions in the form that a critic reads, and can pass a gradient back through."""

import numpy as np
import torch
from torch import Tensor, nn


def one_hot(actions: Tensor, choices: tuple[int, ...]) -> Tensor:
    """[K, sum(choices)] from the options [K, len(choices)] that were taken."""
    parts = [nn.functional.one_hot(actions[:, i], count) for i, count in enumerate(choices)]
    return torch.cat(parts, dim=1).float()


def gumbel_sample(logits: Tensor, choices: tuple[int, ...], rng: np.random.Generator) -> Tensor:
    """A one-hot draw from masked logits [K, sum(choices)], by the straight-through Gumbel-softmax.

    With Gumbel noise g, it is one_hot(argmax(logits + g)), and has the gradient of
    softmax(logits + g) (Jang et al. 2017, section 2.2). So a critic is asked only about real moves.
    """
    noise = -np.log(np.maximum(rng.standard_exponential(logits.shape, np.float32), 1e-30))
    parts = (logits + torch.from_numpy(noise).to(logits.device)).split(list(choices), dim=1)
    soft = torch.cat([part.softmax(1) for part in parts], dim=1)
    hard = one_hot(torch.stack([part.argmax(1) for part in parts], dim=1), choices)
    return hard + (soft - soft.detach())
