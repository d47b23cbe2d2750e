"""FN-GNN's pass over the flows in training on a CPU, with half the arithmetic.

A flow's neighbours have the mean features (total − x) / degree, where the total is its group's. So

    x W_own + mean W_mean  =  x (W_own − W_mean / degree)  +  total W_mean / degree.

The last term is one row for each group, and flows of one degree share the matrix in brackets.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ids.narrow import ROWS, product

_BLOCK_FLOWS = 16 * ROWS  # whose sums stay in the processor's first cache

_compiled = njit(cache=True, fastmath={"contract", "reassoc"})


class ByDegree(NamedTuple):
    """A graph's nodes, sorted by degree and cut into blocks that have one degree each."""

    order: np.ndarray  # [nodes], the number of each in the graph
    group: np.ndarray  # [nodes]
    features: np.ndarray  # [nodes and a few rows of zeros, features]
    starts: np.ndarray  # [blocks + 1]
    shares: np.ndarray  # [blocks]: 1 / degree, or zero without neighbours

    @classmethod
    def of(cls, features: np.ndarray, group: np.ndarray, shares: np.ndarray) -> "ByDegree":
        """`shares` is by group."""
        distinct, rank = np.unique(shares, return_inverse=True)
        rank = rank.astype(np.min_scalar_type(len(distinct)))[group]  # so that NumPy sorts by radix
        order, ends = np.argsort(rank, kind="stable"), np.bincount(rank).cumsum()
        runs = zip([0, *ends], ends, strict=False)
        starts = np.concatenate([np.arange(start, end, _BLOCK_FLOWS) for start, end in runs])
        padded = np.zeros((len(order) + ROWS, features.shape[1]), np.float32)
        np.take(features, order, 0, padded[: len(order)], mode="clip")  # "raise" would buffer
        blocks = np.append(starts, len(order)), distinct[rank[order[starts]]]
        return cls(order, group[order], padded, *blocks)


class PerFlowByDegree(torch.autograd.Function):
    """w · h. `per_group` includes the term of the totals.

    h is never kept: it is linear where it is not zero, so the way back needs only where that is.
    """

    @staticmethod
    def forward(
        ctx: Any, flows: ByDegree, per_group: Tensor, sage_x: Tensor, head: Tensor
    ) -> Tensor:
        groups, weight, w = (tensor.detach().numpy() for tensor in (per_group, sage_x, head))
        products = np.empty(len(flows.order), np.float32)
        ctx.flows, ctx.active = flows, np.empty((len(products), len(head)), np.uint8)
        _forward(flows, groups, weight, w, products, ctx.active)
        ctx.save_for_backward(per_group, sage_x, head)
        return torch.from_numpy(products)

    @staticmethod
    def backward(ctx: Any, d_products: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        per_group, sage_x, head = ctx.saved_tensors
        d_groups, d_sage_x = torch.zeros_like(per_group), torch.zeros_like(sage_x)
        outputs = (tensor.numpy() for tensor in (d_groups, *d_sage_x.chunk(2)))
        _backward(ctx.flows, d_products.contiguous().numpy(), ctx.active, *outputs)
        d_head = (d_groups * per_group).sum(0) + (d_sage_x * sage_x).sum(0)
        return None, d_groups.mul_(head), d_sage_x.mul_(head), d_head


@_compiled
def _forward(
    flows: ByDegree,
    per_group: np.ndarray,
    sage_x: np.ndarray,
    head: np.ndarray,
    products: np.ndarray,
    active: np.ndarray,
) -> None:
    of_own, of_mean = sage_x[: len(sage_x) // 2], sage_x[len(sage_x) // 2 :]
    weight, zero = of_own.copy(), np.float32(0)
    for block, share in enumerate(flows.shares):
        if not block or share != flows.shares[block - 1]:
            weight = of_own - share * of_mean
        start, stop = flows.starts[block], flows.starts[block + 1]
        sums = product(flows.features[start : max(stop, start + ROWS)], weight)
        for i in range(stop - start):
            flow, total = np.uint64(start + i), zero
            group = np.uint64(flows.group[flow])
            for j in range(len(head)):
                value = sums[i, j] + per_group[group, j]
                active[flow, j] = value > 0
                total += (zero if value < 0 else value) * head[j]  # NaN stays
            products[flows.order[flow]] = total


@_compiled
def _backward(
    flows: ByDegree,
    d_products: np.ndarray,
    active: np.ndarray,
    d_groups: np.ndarray,
    d_own: np.ndarray,
    d_mean: np.ndarray,
) -> None:
    """The gradients, before each column is multiplied by its weight in the head."""
    d_sums = np.empty((_BLOCK_FLOWS, active.shape[1]), np.float32)
    for block, share in enumerate(flows.shares):
        start, stop = flows.starts[block], flows.starts[block + 1]
        for i in range(stop - start):
            flow = np.uint64(start + i)
            group, d_product = np.uint64(flows.group[flow]), d_products[flows.order[flow]]
            for j in range(active.shape[1]):
                d_sums[i, j] = value = d_product * np.float32(active[flow, j])
                d_groups[group, j] += value
        d_weight = product(flows.features[start:stop].T, d_sums[: stop - start])
        for k in range(len(d_weight)):
            for j in range(d_weight.shape[1]):
                d_own[k, j] += d_weight[k, j]
                d_mean[k, j] -= share * d_weight[k, j]
