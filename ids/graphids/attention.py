"""The Transformer's attention, for training on a CPU.

Torch's kernel is made for wide heads. With eight numbers to a head, it takes half of an epoch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn.functional import linear

from ids import kernels
from ids.graphids.network import HEADS, TRANSFORMER_WIDTH

_HEAD = TRANSFORMER_WIDTH // HEADS
_MOST_LINKS = 2**21  # of a step. Ours keep 48 bytes for each, and torch's none
_MASKED = -1e30  # finite, as the kernels are compiled for finite numbers

_compiled = njit(cache=True, error_model="numpy", fastmath=True)


@contextmanager
def narrow_heads(network: nn.Module, z: Tensor) -> Iterator[None]:
    """Meanwhile its attention layers compute the same for z, with our kernels if they suit it."""
    windows, rows, _ = z.shape
    suit = kernels.serve(z.device) and windows * rows**2 <= _MOST_LINKS
    layers = [own for own in network.modules() if suit and isinstance(own, nn.MultiheadAttention)]
    for layer in layers:
        layer.forward = partial(_attend, layer)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _attend(
    layer: nn.MultiheadAttention,
    *inputs: Tensor,
    attn_mask: Tensor,
    key_padding_mask: None,
    **_: Any,
) -> tuple[Tensor, None]:
    """`inputs` are the queries, keys and values, each [windows, rows, width]."""
    assert key_padding_mask is None
    parts = zip(inputs, layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3), strict=True)
    queries, keys, values = (linear(*part).mT.reshape(-1, _HEAD, len(attn_mask)) for part in parts)
    bias = (attn_mask != 0).to(queries.dtype) * _MASKED
    mixed = _Attention.apply(queries * _HEAD**-0.5, keys, values, bias)
    return layer.out_proj(mixed.view(inputs[0].mT.shape).mT), None


class _Attention(torch.autograd.Function):
    """softmax(Q Kᵀ + bias) V. All but the bias are [windows · heads, a head's numbers, rows]."""

    @staticmethod
    def forward(ctx: Any, *given: Tensor) -> Tensor:
        queries, keys, values, bias = (part.detach().contiguous().numpy() for part in given)
        shares = _logits(queries, keys, bias)
        torch.softmax(in_place := torch.from_numpy(shares), -1, out=in_place)
        mixed = _mix(shares, values)
        ctx.arrays = queries, keys, values, shares, mixed
        return torch.from_numpy(mixed)

    @staticmethod
    def backward(ctx: Any, d_mixed: Tensor) -> tuple[Tensor | None, ...]:
        gradients = _gradients(*ctx.arrays, d_mixed.contiguous().numpy())  # type: ignore[call-arg]
        del ctx.arrays
        return *map(torch.from_numpy, gradients), None


@njit(cache=True, inline="always")
def _dot(column: np.ndarray, matrix: np.ndarray, j: int) -> float:
    total = column[0] * matrix[0, j]
    for d in range(1, _HEAD):
        total += column[d] * matrix[d, j]
    return total


@_compiled
def _logits(queries: np.ndarray, keys: np.ndarray, bias: np.ndarray) -> np.ndarray:
    rows = len(bias)
    out, query = np.empty((len(keys), rows, rows), keys.dtype), np.empty(_HEAD, keys.dtype)
    for head in range(len(keys)):
        own = keys[head]
        for i in range(rows):
            for d in range(_HEAD):
                query[d] = queries[head, d, i]
            for j in range(rows):
                out[head, i, j] = _dot(query, own, j) + bias[i, j]
    return out


@_compiled
def _mix(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    mixed, rows, zero = np.empty_like(values), shares.shape[1], values.dtype.type(0)
    for head in range(len(values)):
        for i in range(rows):
            for d in range(_HEAD):
                total = zero
                for j in range(rows):
                    total += shares[head, i, j] * values[head, d, j]
                mixed[head, d, i] = total
    return mixed


@_compiled
def _gradients(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
    mixed: np.ndarray,
    d_mixed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    d_queries, d_keys, d_values = np.empty_like(keys), np.zeros_like(keys), np.zeros_like(keys)
    rows = shares.shape[1]
    d_logits, d_row = np.empty(rows, keys.dtype), np.empty(_HEAD, keys.dtype)
    for head in range(len(keys)):
        own = values[head]
        for i in range(rows):
            for d in range(_HEAD):
                d_row[d] = d_mixed[head, d, i]
            mean = _dot(d_row, mixed[head], i)
            for j in range(rows):
                d_logits[j] = shares[head, i, j] * (_dot(d_row, own, j) - mean)
            for d in range(_HEAD):
                total, query, slope = keys.dtype.type(0), queries[head, d, i], d_row[d]
                for j in range(rows):
                    total += d_logits[j] * keys[head, d, j]
                for j in range(rows):
                    d_keys[head, d, j] += query * d_logits[j]
                for j in range(rows):
                    d_values[head, d, j] += slope * shares[head, i, j]
                d_queries[head, d, i] = total
    return d_queries, d_keys, d_values
