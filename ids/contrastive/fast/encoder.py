"""E-GraphSAGE on views, forwards and backwards. On a GPU they may have an axis of seeds.

Gradients are written out (d_x is ∂loss/∂x): autograd builds each term of rank 1 or 2 as a full
matrix, and takes twice as long.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.fast.arrays import (
    Array,
    as_tensor,
    ignoring_overflow,
    joined,
    library_of,
    native,
    product,
)
from ids.contrastive.fast.blocks import activated, blocks, total
from ids.contrastive.graph import Averaging, View
from ids.matmul import matmul


class Pass(NamedTuple):
    """A layer's way forward, in blocks of hosts. Each view starts a block."""

    inputs: Sequence[Array]
    h: Sequence[Array]
    node_weight: Array
    averaging: Averaging | None  # over neighbours, after the first layer


def weights_of(module: nn.Module, dtype: torch.dtype) -> list[Array]:
    return [native(weight.detach().to(dtype)) for weight in module.parameters()]


def forward(weights: Sequence[Array], *views: View) -> list[Pass]:
    """`weights` are the layers' parameters in order: those for nodes and edges, and the bias."""
    means = [block for view in views for block in blocks(native(view.means))]
    averaging = reduce(View.beside, views).mean_of_neighbours() if len(weights) > 3 else None
    passes: list[Pass] = []
    for first in range(0, len(weights), 3):
        node_weight, weight, bias = weights[first : first + 3]
        if passes and averaging:
            parts = zip(passes[-1].h, _averaged(averaging, passes[-1].h), means, strict=True)
            inputs, weight = [joined(own, -1) for own in parts], joined([node_weight, weight], -2)
        else:  # the nodes' features are all ones, so their part is one more bias
            inputs, bias = means, bias + total(node_weight)
        h = activated(inputs, weight, bias)
        passes.append(Pass(inputs, h, node_weight, averaging if passes else None))
    return passes


def backward(passes: list[Pass], d_sums: Iterable[Array]) -> list[Array]:
    """From the gradient before the last ReLU: those of the layers' weights. It empties `passes`."""
    d_layers: list[Array] = []
    while passes:
        d_layer, d_below = _backward(passes.pop(), d_sums)
        d_layers = d_layer + d_layers
        if passes:
            d_sums = [d * (h > 0) for d, h in zip(d_below, passes[-1].h, strict=True)]
    return d_layers


def last_h(passes: Sequence[Pass]) -> Tensor:
    """[hosts, width]"""
    return as_tensor(joined(passes[-1].h, -2))


@ignoring_overflow
def embed_hosts(layers: nn.Module, view: View) -> Tensor:
    """h, in the view's type."""
    return last_h(forward(weights_of(layers, view.means.dtype), view))


@torch.no_grad()
def halves(encoder: EGraphSAGE, view: View) -> tuple[Tensor, Tensor]:
    """Two [hosts, 2 · width] tables such that z_uv = first[u] + second[v], in the view's type."""
    h = embed_hosts(encoder.layers, view)
    of_source, of_destination = encoder.pair_weight.T.to(h.dtype).contiguous().chunk(2)
    return matmul(h, of_source), matmul(h, of_destination, encoder.pair_bias.to(h.dtype))


def _averaged(averaging: Averaging, x: Sequence[Array]) -> list[Array]:
    whole = averaging.times(as_tensor(joined(x, -2)))
    return [native(part) for part in whole.split([block.shape[-2] for block in x], -2)]


def _backward(own: Pass, d_sums: Iterable[Array]) -> tuple[list[Array], list[Array]]:
    """From the gradient before the ReLU: those of its weights, and of the layer below's h."""
    d_sums = d_sums if own.averaging is None else list(d_sums)
    terms = ((product(x.mT, d), total(d)) for x, d in zip(own.inputs, d_sums, strict=True))
    d_weight, d_bias = next(terms)
    for more_weight, more_bias in terms:
        d_weight += more_weight
        d_bias += more_bias
    if own.averaging is None:
        d_node_weight = library_of(d_weight).empty_like(d_weight)
        d_node_weight[...] = d_bias[..., None, :]
        return [d_node_weight, d_weight, d_bias], []
    width = d_bias.shape[-1]
    of_own, of_neighbours = own.node_weight[..., :width, :].mT, own.node_weight[..., width:, :].mT
    spread = _averaged(own.averaging.transposed(), list(d_sums))
    d_below = [
        product(d, of_own) + product(s, of_neighbours) for d, s in zip(d_sums, spread, strict=True)
    ]
    return [d_weight[..., : 2 * width, :], d_weight[..., 2 * width :, :], d_bias], d_below
