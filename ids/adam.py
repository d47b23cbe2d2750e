"""Adam without `torch.optim.Adam`, whose bookkeeping costs a small network as much as its step."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
_DEFAULTS: dict[str, Any] = {
    **{"beta1": BETA1, "beta2": BETA2, "eps": EPSILON, "weight_decay": 0},
    **{"amsgrad": False, "maximize": False},
}


class FusedAdam:
    """The same steps as `torch.optim.Adam(weights, lr)`."""

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        self._parameters, self.lr = list(weights), lr
        self.weights = [weight.detach() for weight in self._parameters]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [weight.new_zeros((), dtype=torch.float32) for weight in self.weights]

    def descend(self, loss: Tensor) -> None:
        self.step(torch.autograd.grad(loss, self._parameters))

    def step(self, gradients: Iterable[Tensor]) -> None:
        # The fused kernel reads memory in order, whatever the strides say.
        gradients = [gradient.contiguous() for gradient in gradients]
        state: Any = (self.weights, gradients, self.means, self.squares, [])
        adam(*state, state_steps=self.steps, fused=True, lr=self.lr, **_DEFAULTS)  # type: ignore[misc]
