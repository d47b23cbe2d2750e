"""The cross-entropy of a view's host pairs, where a pair's logit is a term of each end plus c."""

import numpy as np
from numba import njit
from numpy import uint64
from torch.nn.functional import softplus

from ids.contrastive.fast.arrays import Array, native
from ids.contrastive.graph import View


def cross_entropy(ends: Array, c: Array, view: View, label: int) -> tuple[Array, Array, Array]:
    """The mean over the edges, and its gradients by `ends`, [2, hosts], and by c, [1, 1]."""
    pairs, weights, sign = native(view.pairs), native(view.weights), 1 - 2 * label
    if isinstance(ends, np.ndarray):
        errors, tails = _errors(ends, c, pairs, sign)
        np.exp(tails, tails)  # NumPy's is vectorised, and Numba's is not
        return _spread(errors, tails, np.log1p(tails), pairs, weights, sign, ends.shape[1])
    errors = ends.gather(-1, pairs).sum(-2, keepdim=True).add_(c).mul_(sign)
    loss = (softplus(errors, threshold=40) @ weights.unsqueeze(-1))[..., 0, 0]
    d_logits = errors.sigmoid_().mul_(weights.unsqueeze(-2)).mul_(sign)
    d_ends = ends.zero_().scatter_add_(-1, pairs, d_logits.expand_as(pairs))
    return loss, d_ends, d_logits.sum(-1, keepdim=True)


@njit(cache=True)
def _errors(
    ends: np.ndarray, c: np.ndarray, pairs: np.ndarray, sign: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's logit for the wrong label, and −|that|."""
    errors, tails = np.empty(pairs.shape[1], ends.dtype), np.empty(pairs.shape[1], ends.dtype)
    offset, factor = c[0, 0], ends.dtype.type(sign)
    for i in range(len(errors)):
        errors[i] = factor * (ends[0, uint64(pairs[0, i])] + ends[1, uint64(pairs[1, i])] + offset)
    for i in range(len(errors)):
        tails[i] = -abs(errors[i])
    return errors, tails


@njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _spread(
    errors: np.ndarray,
    tails: np.ndarray,
    logs: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    sign: int,
    hosts: int,
) -> tuple[float, np.ndarray, np.ndarray]:
    """With t = exp(−|x|): softplus(x) = max(x, 0) + log(1 + t), and σ(x) = (1 or t) / (1 + t)."""
    zero, one, factor = errors.dtype.type(0), errors.dtype.type(1), errors.dtype.type(sign)
    loss = d_c = 0.0
    for i in range(len(errors)):
        below, tail = errors[i] < 0, tails[i]
        loss += weights[i] * ((zero if below else errors[i]) + logs[i])
        errors[i] = factor * weights[i] * (tail if below else one) / (one + tail)
        d_c += errors[i]
    d_ends = np.zeros((2, hosts), errors.dtype)
    for i in range(len(errors)):
        d_ends[0, uint64(pairs[0, i])] += errors[i]
        d_ends[1, uint64(pairs[1, i])] += errors[i]
    return loss, d_ends, np.full((1, 1), d_c, errors.dtype)
