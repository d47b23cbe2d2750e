"""Products with the hosts' embeddings h, in blocks of hosts that fit a processor's cache."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ids.contrastive import kernels

BLOCK_HOSTS = 2048


def blocks(x: Tensor, dim: int = -2) -> Sequence[Tensor]:
    """A GPU takes all hosts at once."""
    whole = x.shape[dim] <= BLOCK_HOSTS or not kernels.serve(x.device)
    return (x,) if whole else x.split(BLOCK_HOSTS, dim)


def times(rows: Tensor, h: Sequence[Tensor]) -> Tensor:
    """rows @ h, over as many of the first hosts as `rows` has columns."""
    parts = zip(blocks(rows, -1), h, strict=False)
    first, *others = (part @ block.narrow(-2, 0, part.shape[-1]) for part, block in parts)
    return sum(others, first)


def where_active(h: Sequence[Tensor], left: Tensor, right: Tensor) -> Iterator[Tensor]:
    """The blocks of leftᵀ right where h is above zero. Both factors have four rows."""
    for index, block in enumerate(h):
        if kernels.serve(block.device):
            out = torch.empty_like(block)
            _where_active(
                out.numpy(), block.numpy(), left.numpy(), right.numpy(), index * len(h[0])
            )
            yield out
        else:
            yield (left.mT @ right).mul_(block.sign())


@njit(cache=True, fastmath={"contract"})
def _where_active(
    out: np.ndarray, h: np.ndarray, left: np.ndarray, right: np.ndarray, start: int
) -> None:
    for i in range(len(h)):
        a, b, c, d = left[:, start + i]
        for j in range(h.shape[1]):
            value = a * right[0, j] + b * right[1, j] + c * right[2, j] + d * right[3, j]
            out[i, j] = value if h[i, j] > 0 else np.float32(0)
