"""Distributions over N actions at once. Their randomness comes from a NumPy generator."""

import math

import numpy as np
import torch
from torch import Tensor

# The logit of an illegal action. It is finite so that 0 * log 0 stays 0.
ILLEGAL = -1e9
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def mask(scores: Tensor, legal: Tensor | None) -> Tensor:
    return scores if legal is None else scores.masked_fill(~legal, ILLEGAL)


def normal(rng: np.random.Generator, like: Tensor) -> Tensor:
    return torch.from_numpy(rng.standard_normal(like.shape, np.float32)).to(like.device)


class Categorical:
    """Independent choices, from logits [N, sum(choices)]. Actions are int64 [N, len(choices)]."""

    def __init__(self, logits: Tensor, choices: tuple[int, ...]) -> None:
        # A softmax along a short last axis is several times slower than across rows of length N.
        across = logits.T.contiguous()
        parts = across.split(list(choices)) if len(choices) > 1 else (across,)
        self._log_probs = [part.log_softmax(0) for part in parts]

    def sample(self, rng: np.random.Generator) -> Tensor:
        chosen = []
        for part in self._log_probs:
            # The Gumbel trick: rounding can never make it pick an illegal action.
            noise = np.log(np.maximum(rng.standard_exponential(part.shape, np.float32), 1e-30))
            chosen.append((part.cpu().numpy() - noise).argmax(0))
        return torch.from_numpy(np.stack(chosen, axis=1)).to(self._log_probs[0].device)

    def mode(self) -> Tensor:
        return torch.stack([part.argmax(0) for part in self._log_probs], dim=1)

    def log_prob(self, actions: Tensor) -> Tensor:
        picked = [part.gather(0, actions[None, :, i]) for i, part in enumerate(self._log_probs)]
        return sum(picked[1:], picked[0]).squeeze(0)

    def entropy(self) -> Tensor:
        terms = [(part.exp() * part).sum(0) for part in self._log_probs]
        return -sum(terms[1:], terms[0])

    def probabilities(self) -> Tensor:
        """[N, sum(choices)]."""
        return self.parameters().exp()

    def parameters(self) -> Tensor:
        """[N, sum(choices)]: the log-probability of every option."""
        return torch.cat(self._log_probs).T

    def kl(self, parameters: Tensor) -> Tensor:
        """[N]: KL(this, other), from the other's `parameters()`."""
        own = torch.cat(self._log_probs)
        return (own.exp() * (own - parameters.T)).sum(0)


class Gaussian:
    """Independent normals. Actions are float32 [N, size]."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self.mean, self.log_std = mean, log_std.expand_as(mean)

    def sample(self, rng: np.random.Generator) -> Tensor:
        """Differentiable with respect to the mean and the spread."""
        return self.mean + self.log_std.exp() * normal(rng, self.mean)

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, actions: Tensor) -> Tensor:
        z = (actions - self.mean) / self.log_std.exp()
        return (-0.5 * z.square() - self.log_std - LOG_SQRT_2PI).sum(1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + LOG_SQRT_2PI).sum(1)

    def parameters(self) -> Tensor:
        """[N, 2 * size]: the means, and the logarithms of the standard deviations."""
        return torch.cat([self.mean, self.log_std], dim=1)

    def kl(self, parameters: Tensor) -> Tensor:
        """[N]: KL(this, other), from the other's `parameters()`."""
        mean, log_std = parameters.chunk(2, dim=1)
        ratio, gap = 2 * (self.log_std - log_std), (self.mean - mean) / log_std.exp()
        return 0.5 * (ratio.expm1() - ratio + gap.square()).sum(1)


class Mixed:
    """Choices and, independent of them, numbers. Actions are float32, with the choices first."""

    def __init__(self, discrete: Categorical, continuous: Gaussian) -> None:
        self.discrete, self.continuous = discrete, continuous
        self._numbers = continuous.mean.shape[1]

    def sample(self, rng: np.random.Generator) -> Tensor:
        return torch.cat([self.discrete.sample(rng).float(), self.continuous.sample(rng)], dim=1)

    def mode(self) -> Tensor:
        return torch.cat([self.discrete.mode().float(), self.continuous.mode()], dim=1)

    def log_prob(self, actions: Tensor) -> Tensor:
        chosen, numbers = actions.tensor_split([-self._numbers], dim=1)
        return self.discrete.log_prob(chosen.long()) + self.continuous.log_prob(numbers)

    def entropy(self) -> Tensor:
        return self.discrete.entropy() + self.continuous.entropy()

    def parameters(self) -> Tensor:
        """Those of the choices, and then those of the numbers."""
        return torch.cat([self.discrete.parameters(), self.continuous.parameters()], dim=1)

    def kl(self, parameters: Tensor) -> Tensor:
        """[N]: KL(this, other), from the other's `parameters()`."""
        chosen, numbers = parameters.tensor_split([-2 * self._numbers], dim=1)
        return self.discrete.kl(chosen) + self.continuous.kl(numbers)


Distribution = Categorical | Gaussian | Mixed
