"""Adam on the shortcut's arrays. On a CPU it makes a gradient's rows as it comes to them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numba import njit

from ids.adam import BETA1, BETA2, EPSILON, FusedAdam
from ids.contrastive.fast.arrays import Array, Outer, as_tensor, native


class ArrayAdam:
    def __init__(self, parameters: Iterable[Array], lr: float) -> None:
        self._fused = fused = FusedAdam(parameters, lr)
        self.weights = [native(weight) for weight in fused.weights]
        states = zip(fused.weights, fused.means, fused.squares, strict=True)
        self._states = [[native(part.view(-1)) for part in state] for state in states]
        self._steps = 0

    def step(self, gradients: Sequence[Array | Outer]) -> None:
        if not isinstance(self.weights[0], np.ndarray):
            self._fused.step(map(as_tensor, gradients))
            return
        self._steps += 1
        rate, scale = self._fused.lr / (1 - BETA1**self._steps), (1 - BETA2**self._steps) ** -0.5
        for state, gradient in zip(self._states, gradients, strict=True):
            if isinstance(gradient, Outer):
                _step_by_rows(*state, *gradient, rate, scale)  # type: ignore[call-arg]
            else:
                _step(*state, gradient.ravel(), 0, rate, scale)  # type: ignore[call-arg]


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _step(
    weights: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    gradient: np.ndarray,
    start: int,
    rate: float,
    scale: float,
) -> None:
    """Moves as many weights from `start` on as `gradient` has numbers."""
    own = weights.dtype.type
    for j in range(len(gradient)):
        i, slope = np.uint64(start + j), gradient[j]
        means[i] = mean = own(BETA1) * means[i] + own(1 - BETA1) * slope
        squares[i] = square = own(BETA2) * squares[i] + own(1 - BETA2) * slope * slope
        weights[i] -= own(rate) * mean / (np.sqrt(square) * own(scale) + own(EPSILON))


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _step_by_rows(
    weights: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    rate: float,
    scale: float,
) -> None:
    row = np.empty(right.shape[1], weights.dtype)
    for i in range(left.shape[1]):
        factor = left[0, i]
        for j in range(len(row)):
            row[j] = factor * right[0, j]
        for term in range(1, len(left)):
            factor = left[term, i]
            for j in range(len(row)):
                row[j] += factor * right[term, j]
        _step(weights, means, squares, row, i * len(row), rate, scale)
