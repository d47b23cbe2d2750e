"""Passes over the hosts' embeddings h, in blocks of hosts that fit a processor's cache.

Each is a line of torch for a GPU, which takes all hosts at once, and a loop for a CPU, where BLAS
is several times slower than memory at products with so few rows.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numba import njit

from ids.contrastive.fast.arrays import Array, product

BLOCK_HOSTS = 512

_compiled = njit(cache=True, fastmath={"contract", "reassoc"})


def blocks(x: Array) -> list[Array]:
    if not isinstance(x, np.ndarray) or len(x) <= BLOCK_HOSTS:
        return [x]
    return [x[start : start + BLOCK_HOSTS] for start in range(0, len(x), BLOCK_HOSTS)]


def activated(inputs: Sequence[Array], weight: Array, bias: Array) -> list[Array]:
    """ReLU(block @ weight + bias) of each block."""
    if not isinstance(weight, np.ndarray):
        return [(block @ weight).add_(bias.unsqueeze(-2)).relu_() for block in inputs]
    # In one piece, since the system would hand small ones out a page at a time in every step.
    rest, h = np.empty((sum(map(len, inputs)), len(bias)), bias.dtype), []
    for block in inputs:
        h.append(rest[: len(block)])
        _activate(h[-1], product(block, weight), bias)
        rest = rest[len(block) :]
    return h


def total(block: Array) -> Array:
    """The sum over its hosts."""
    return _total(block) if isinstance(block, np.ndarray) else block.sum(-2)


def weighted_sums(weights: Array, h: Sequence[Array]) -> Array:
    """weights @ h, for two rows of weights."""
    if not isinstance(weights, np.ndarray):
        return weights @ h[0]
    out = np.zeros((2, h[0].shape[1]), weights.dtype)
    for index, block in enumerate(h):
        _add_weighted(out, weights, block, index * BLOCK_HOSTS)
    return out


def projected(directions: Array, h: Sequence[Array]) -> Array:
    """directions @ hᵀ, for two directions."""
    if not isinstance(directions, np.ndarray):
        return directions @ h[0].mT
    out = np.empty((2, sum(map(len, h))), directions.dtype)
    for index, block in enumerate(h):
        _project(out, directions, block, index * BLOCK_HOSTS)
    return out


def where_active(h: Sequence[Array], left: Array, right: Array) -> Iterator[Array]:
    """The blocks of leftᵀ right where h is above zero, for factors of two or four rows.

    They take the place of h, which is in the cache by then.
    """
    for index, block in enumerate(h):
        if isinstance(block, np.ndarray):
            _where_active(block, left, right, index * BLOCK_HOSTS)
            yield block
        else:
            yield (left.mT @ right).mul_(torch.sign(block))


@_compiled
def _activate(h: np.ndarray, sums: np.ndarray, bias: np.ndarray) -> None:
    for i in range(len(h)):
        for j in range(h.shape[1]):
            value = sums[i, j] + bias[j]
            h[i, j] = np.float32(0) if value < 0 else value  # NaN stays


@_compiled
def _total(block: np.ndarray) -> np.ndarray:
    out = np.zeros(block.shape[1], block.dtype)
    for i in range(len(block)):
        for j in range(block.shape[1]):
            out[j] += block[i, j]
    return out


@_compiled
def _add_weighted(out: np.ndarray, weights: np.ndarray, h: np.ndarray, start: int) -> None:
    first, second = np.zeros_like(out[0]), np.zeros_like(out[1])  # short sums stay precise
    for i in range(len(h)):
        a, b = weights[0, start + i], weights[1, start + i]
        for j in range(h.shape[1]):
            value = h[i, j]
            first[j] += a * value
            second[j] += b * value
    for j in range(h.shape[1]):
        out[0, j] += first[j]
        out[1, j] += second[j]


@_compiled
def _project(out: np.ndarray, directions: np.ndarray, h: np.ndarray, start: int) -> None:
    for i in range(len(h)):
        a = b = h.dtype.type(0)
        for j in range(h.shape[1]):
            a += directions[0, j] * h[i, j]
            b += directions[1, j] * h[i, j]
        out[0, start + i], out[1, start + i] = a, b


@_compiled
def _where_active(h: np.ndarray, left: np.ndarray, right: np.ndarray, start: int) -> None:
    for i in range(len(h)):
        a, b = left[0, start + i], left[1, start + i]
        if len(left) == 2:
            for j in range(h.shape[1]):
                value = a * right[0, j] + b * right[1, j]
                h[i, j] = value if h[i, j] > 0 else np.float32(0)
        else:
            c, d = left[2, start + i], left[3, start + i]
            for j in range(h.shape[1]):
                value = a * right[0, j] + b * right[1, j] + c * right[2, j] + d * right[3, j]
                h[i, j] = value if h[i, j] > 0 else np.float32(0)
