"""Adam over one flat buffer, so that a step is a few operations however many layers there are."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from marl.kernels import layers

BETAS = (0.9, 0.999)
EPSILON = 1e-5


class FlatAdam:
    """Adam with gradient clipping. It makes `parameters` and
    their gradients views into its own buffers.

    Call `backward()` on any number of losses and then `step`, which also clears the gradients.
    `total` sums a tensor over all the learners.
    """

    def __init__(
        self,
        parameters: Mapping[str, nn.Parameter],
        total: Callable[[Tensor], Tensor] = lambda x: x,
    ) -> None:
        self._total = total
        self._sizes = {name: parameter.numel() for name, parameter in parameters.items()}
        self._values = torch.cat([value.detach().flatten() for value in parameters.values()])
        self._gradient, self._mean, self._square = (
            torch.zeros_like(self._values) for _ in range(3)
        )
        self._steps = 0
        values, gradients = self._parts(self._values), self._parts(self._gradient)
        for name, parameter in parameters.items():
            parameter.data = values[name].view(parameter.shape)
            parameter.grad = gradients[name].view(parameter.shape)
        self._views = [(one, one.data, one.grad) for one in parameters.values()]

    def step(self, lr: float, max_grad_norm: float) -> Tensor:
        """Clip the gradient and apply it. Returns its norm before clipping."""
        self.reclaim()
        gradient = self._total(self._gradient)
        self._steps += 1
        mean_bias, square_bias = (1 - beta**self._steps for beta in BETAS)
        epsilon, size = EPSILON * square_bias**0.5, lr * square_bias**0.5 / mean_bias
        rates = 1 - BETAS[0], 1 - BETAS[1]
        if layers.suit([gradient]):
            state = self._values, gradient, self._mean, self._square
            return layers.adam(state, (max_grad_norm, *rates, epsilon, size))
        norm = gradient.norm()
        gradient.mul_((max_grad_norm / (norm + 1e-6)).clamp_(max=1))
        self._mean.lerp_(gradient, rates[0])
        self._square.mul_(BETAS[1]).addcmul_(gradient, gradient, value=rates[1])
        # The gradient is spent, so its buffer holds the denominator.
        spread = torch.sqrt(self._square, out=gradient).add_(epsilon)
        self._values.addcdiv_(self._mean, spread, value=-size)
        self._gradient.zero_()
        return norm

    def zero_grad(self) -> None:
        self.reclaim()
        self._gradient.zero_()

    def reset(self) -> None:
        """Forget the moments, as for new weights."""
        self._steps = 0
        self._mean.zero_()
        self._square.zero_()

    def arrays(self) -> dict[str, np.ndarray]:
        moments = {name: part.cpu().numpy().copy() for name, part in self._moments().items()}
        return moments | {"steps": np.array(self._steps)}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._steps = int(arrays["steps"])
        for name, part in self._moments().items():
            part.copy_(torch.tensor(arrays[name]))

    def reclaim(self) -> None:
        """Take back the views that `zero_grad()`, `.data = ...` or another optimiser replaced."""
        for parameter, values, view in self._views:
            if parameter.data_ptr() != values.data_ptr():
                parameter.data = values.copy_(parameter.data)
            if parameter.grad is not view and view is not None:
                parameter.grad = (
                    view.zero_() if parameter.grad is None else view.copy_(parameter.grad)
                )

    def _parts(self, flat: Tensor) -> dict[str, Tensor]:
        return dict(zip(self._sizes, flat.split(list(self._sizes.values())), strict=True))

    def _moments(self) -> dict[str, Tensor]:
        return {
            f"{kind}/{name}": part
            for kind, flat in (("mean", self._mean), ("square", self._square))
            for name, part in self._parts(flat).items()
        }
