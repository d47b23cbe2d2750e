"""Adam without `torch.optim.Adam`, whose bookkeeping costs a small network as much as its step."""

from collections.abc import Iterable

import torch
from torch import Tensor


class FusedAdam:
    """The same steps as `torch.optim.Adam(weights, lr)`."""

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        self._parameters, self.lr = list(weights), lr
        self.weights = [weight.detach() for weight in self._parameters]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = self.weights[0].new_zeros((), dtype=torch.float32)  # on the device

    def descend(self, loss: Tensor) -> None:
        self.step(torch.autograd.grad(loss, self._parameters))

    def step(self, gradients: Iterable[Tensor]) -> None:
        # The fused kernel reads memory in order, whatever the strides say.
        gradients = [gradient.contiguous() for gradient in gradients]
        steps = [self.steps.add_(1)] * len(gradients)
        torch._fused_adam_(
            *(self.weights, gradients, self.means, self.squares, [], steps),
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
