"""The shortcut is written once, for NumPy's arrays on a CPU and for torch's tensors on a GPU.

With few hosts a step is mostly the cost of its calls, and NumPy's cost a third of torch's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ids import kernels, matmul, narrow

Array = Any
_FEW_TERMS = 2**18  # NumPy's BLAS takes one thread for these, and is the quicker to call

# Torch is silent too, and whoever reads the numbers reports a divergence.
ignoring_overflow = np.errstate(all="ignore")


class Outer(NamedTuple):
    """The matrix leftᵀ right, of a row or two each. Building it would cost as much as using it."""

    left: Array
    right: Array


def native(tensor: Tensor) -> Array:
    """The same memory, as the kind of array that suits its device."""
    return tensor.numpy() if kernels.serve(tensor.device) else tensor


def as_tensor(x: Array | Outer) -> Tensor:
    if isinstance(x, Outer):
        return as_tensor(x.left).mT @ as_tensor(x.right)
    return torch.as_tensor(x)


def library_of(x: Array) -> Any:
    """For the functions that both have under one name."""
    return np if isinstance(x, np.ndarray) else torch


def joined(parts: Sequence[Array], axis: int) -> Array:
    return parts[0] if len(parts) == 1 else library_of(parts[0]).concatenate(parts, axis)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x)) if isinstance(x, np.ndarray) else x.sigmoid()


def product(left: Array, right: Array) -> Array:
    if isinstance(left, np.ndarray) and narrow.suits(left, right):
        return narrow.product(left, right)
    if not isinstance(left, np.ndarray) or left.size * right.shape[-1] < _FEW_TERMS:
        return left @ right
    return matmul.matmul(torch.from_numpy(left), torch.from_numpy(right)).numpy()
