"""E-GraphSAGE on a view, forwards and backwards. Weights and views may have an axis of seeds.

Gradients are written out (d_x is ∂loss/∂x): autograd builds each term of rank 1 or 2 as a full
matrix, and takes twice as long.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.fast.blocks import blocks
from ids.contrastive.graph import Averaging, View
from ids.matmul import matmul


class Layered(Protocol):
    layers: nn.ModuleList  # of EGraphSAGEConv


class Pass(NamedTuple):
    """A layer's way forward, in blocks of hosts that fit the processor's cache."""

    inputs: Sequence[Tensor]
    h: Sequence[Tensor]
    averaging: Averaging | None  # over neighbours, after the first layer


def forward(encoder: Layered, view: View) -> list[Pass]:
    passes: list[Pass] = []
    for layer in encoder.layers:
        passes.append(_forward(layer, view, passes[-1] if passes else None))
    return passes


def backward(encoder: Layered, passes: list[Pass], d_sums: Iterable[Tensor]) -> list[Tensor]:
    """From the gradient before the last ReLU: those of the layers' weights. It empties `passes`."""
    d_layers: list[Tensor] = []
    for layer in reversed(list(encoder.layers)):
        d_layer, d_below = _backward(layer, passes.pop(), d_sums)
        d_layers = d_layer + d_layers
        if passes:
            d_sums = map(Tensor.mul_, d_below, map(Tensor.sign, passes[-1].h))
    return d_layers


@torch.no_grad()
def halves(encoder: EGraphSAGE, view: View) -> tuple[Tensor, Tensor]:
    """Two [hosts, 2 · width] tables such that z_uv = first[u] + second[v], in the view's type."""
    h = torch.cat(list(forward(encoder, view)[-1].h))
    of_source, of_destination = encoder.pair_weight.T.to(h.dtype).contiguous().chunk(2)
    return matmul(h, of_source), matmul(h, of_destination, encoder.pair_bias.to(h.dtype))


def _forward(layer: Any, view: View, below: Pass | None) -> Pass:
    weight, bias = layer.edge_weight, layer.bias
    inputs, averaging = blocks(view.means), None
    if below is None:  # the nodes' features are all ones, so their part is one more bias
        bias = bias + layer.node_weight.sum(-2)
    else:
        averaging = view.mean_of_neighbours()
        neighbours = blocks(averaging.times(torch.cat(list(below.h), -2)))
        inputs = [torch.cat(parts, -1) for parts in zip(below.h, neighbours, inputs, strict=True)]
        weight = torch.cat([layer.node_weight, weight], -2)
    if weight.dtype != view.means.dtype:
        weight, bias = weight.to(view.means), bias.to(view.means)
    return Pass(inputs, [matmul(block, weight, bias).relu_() for block in inputs], averaging)


def _backward(layer: Any, own: Pass, d_sums: Iterable[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """From the gradient before the ReLU: those of its weights, and of the layer below's h."""
    d_sums = d_sums if own.averaging is None else list(d_sums)
    terms = ((matmul(x.mT, d), d.sum(-2)) for x, d in zip(own.inputs, d_sums, strict=True))
    d_weight, d_bias = next(terms)
    for more_weight, more_bias in terms:
        d_weight += more_weight
        d_bias += more_bias
    if own.averaging is None:
        return [d_bias.unsqueeze(-2).expand_as(d_weight), d_weight, d_bias], []
    of_own, of_neighbours = layer.node_weight.mT.chunk(2, -1)
    spread = blocks(own.averaging.transposed().times(torch.cat(list(d_sums), -2)))
    d_below = [
        matmul(d, of_own).add_(matmul(s, of_neighbours))
        for d, s in zip(d_sums, spread, strict=True)
    ]
    return [*d_weight.tensor_split([2 * of_own.shape[-1]], -2), d_bias], d_below
