"""E-GraphSAGE and Deep Graph Infomax (Caville et al., 2022), without an embedding per edge.

z_uv = W_e [h_u ; h_v] + b_e depends only on the two hosts, and DGI's logit is linear in z. So the
mean of z is a degree-weighted mean of h, and an edge's logit is a·h_u + b·h_v + c.

Gradients are written out (d_x is ∂loss/∂x): autograd builds each term of rank 1 or 2 as a full
matrix, and takes twice as long. Weights and views may all have a leading axis of seeds.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus
from torch_geometric.nn import MessagePassing

from ids.contrastive.blocks import blocks, times, where_active
from ids.contrastive.graph import View
from ids.contrastive.kernels import add_rows
from ids.products import product


class Pass(NamedTuple):
    """A layer's way forward, in blocks of hosts that fit the processor's cache."""

    inputs: Sequence[Tensor]
    h: Sequence[Tensor]
    averaging: Tensor | None  # over neighbours, after the first layer


class EGraphSAGEConv(MessagePassing):
    """h_v = ReLU(W [h_v ; mean of h_u ; m_v] + b). In the first layer: ReLU(W [1 ; m_v] + b)."""

    def __init__(self, features: int, width: int, first: bool, generator: torch.Generator) -> None:
        super().__init__(aggr="sum")
        node_inputs = features if first else 2 * width
        # Kept as Wᵀ, whose gradient is the quicker product when there are many hosts.
        weight = torch.empty(node_inputs + features, width)
        nn.init.xavier_uniform_(weight, nn.init.calculate_gain("relu"), generator)
        self.node_weight = nn.Parameter(weight[:node_inputs].clone())
        self.edge_weight = nn.Parameter(weight[node_inputs:].clone())
        self.bias = _uniform((width,), len(weight), generator)

    def forward(self, view: View, below: Pass | None) -> Pass:
        weight: Tensor = self.edge_weight
        bias: Tensor = self.bias
        inputs, averaging = blocks(view.means), None
        if below is None:  # the nodes' features are all ones, so their part is one more bias
            bias = bias + self.node_weight.sum(-2)
        else:
            averaging = view.mean_of_neighbours()
            neighbours = blocks(self.propagate(averaging, h=torch.cat(list(below.h), -2)))
            inputs = [
                torch.cat(parts, -1) for parts in zip(below.h, neighbours, inputs, strict=True)
            ]
            weight = torch.cat([self.node_weight, weight], -2)
        return Pass(inputs, [product(block, weight, bias).relu_() for block in inputs], averaging)

    def backward(self, own: Pass, d_sums: Iterable[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """From the gradient before the ReLU: those of its weights, and of the layer below's h."""
        d_sums = d_sums if own.averaging is None else list(d_sums)
        terms = ((product(x.mT, d), d.sum(-2)) for x, d in zip(own.inputs, d_sums, strict=True))
        d_weight, d_bias = next(terms)
        for more_weight, more_bias in terms:
            d_weight += more_weight
            d_bias += more_bias
        if own.averaging is None:
            return [d_bias.unsqueeze(-2).expand_as(d_weight), d_weight, d_bias], []
        of_own, of_neighbours = self.node_weight.mT.chunk(2, -1)
        spread = blocks(self.propagate(own.averaging.t(), h=torch.cat(list(d_sums), -2)))
        d_below = [
            product(d, of_own).add_(product(s, of_neighbours))
            for d, s in zip(d_sums, spread, strict=True)
        ]
        return [*d_weight.tensor_split([2 * of_own.shape[-1]], -2), d_bias], d_below

    def message_and_aggregate(self, edge_index: Tensor, h: Tensor) -> Tensor:
        # `torch.sparse.mm` would sort the matrix first, and wait for a GPU to do so.
        (to, rows), weights, flat = edge_index._indices(), edge_index._values(), h.flatten(0, -2)
        return add_rows(flat.new_zeros(flat.shape), flat, rows, to, weights).view(h.shape)


class EGraphSAGE(nn.Module):
    def __init__(self, features: int, width: int, depth: int, generator: torch.Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            EGraphSAGEConv(features, width, layer == 0, generator) for layer in range(depth)
        )
        self.pair_weight = _uniform((2 * width, 2 * width), 2 * width, generator)  # W_e
        self.pair_bias = _uniform((2 * width,), 2 * width, generator)  # b_e

    def forward(self, view: View) -> list[Pass]:
        passes: list[Pass] = []
        for layer in self.layers:
            passes.append(layer.forward(view, passes[-1] if passes else None))
        return passes

    @torch.no_grad()
    def halves(self, view: View) -> tuple[Tensor, Tensor]:
        """Two [hosts, 2 · width] tables such that z_uv = first[u] + second[v]."""
        h = torch.cat(list(self(view)[-1].h))
        of_source, of_destination = self.pair_weight.T.contiguous().chunk(2)
        return product(h, of_source), product(h, of_destination, self.pair_bias)


class DeepGraphInfomax(nn.Module):
    def __init__(self, encoder: EGraphSAGE, generator: torch.Generator) -> None:
        super().__init__()
        self.encoder = encoder
        size = len(encoder.pair_bias)
        self.discriminator = _uniform((size, size), size, generator)  # D

    @torch.inference_mode()
    def forward(self, positive: View, negative: View) -> tuple[Tensor, list[Tensor]]:
        """The loss, and its gradients in the order of `parameters()`."""
        encoder, both = self.encoder, positive.beside(negative)
        passes = encoder.forward(both)
        head = self.discriminator, encoder.pair_weight, encoder.pair_bias.unsqueeze(-2)
        loss, d_sums, d_head = _infomax(passes[-1].h, both, positive, *head)
        d_layers: list[Tensor] = []
        for layer in reversed(list(encoder.layers)):
            d_layer, d_below = layer.backward(passes.pop(), d_sums)  # type: ignore[operator]
            d_layers = d_layer + d_layers
            if passes:
                d_sums = map(Tensor.mul_, d_below, map(Tensor.sign, passes[-1].h))
        return loss, d_head + d_layers


def _infomax(
    h: Sequence[Tensor], both: View, positive: View, discriminator: Tensor, w_e: Tensor, b_e: Tensor
) -> tuple[Tensor, Iterable[Tensor], list[Tensor]]:
    """Mean cross-entropy of the positive edges against 1, plus that of the negative against 0.

    Returns it, and its gradients before h's ReLU and by the three weights.
    Vectors are rows, [1, size]. Reshaped to [2, width], one has a row for each end of an edge.
    """
    row, by_end = b_e.shape, (*b_e.shape[:-2], 2, -1)
    positives = positive.weights.shape[-1]  # they come first
    pooled = times(positive.degrees, h).view(row)
    summary = (pooled @ w_e.mT).add_(b_e).sigmoid_()  # s = σ(mean of z)
    probe = summary @ discriminator.mT  # an edge's logit is z · D s
    a_b, c = (probe @ w_e).view(by_end), probe @ b_e.mT
    ends = torch.cat([a_b @ block.mT for block in h], -1)
    errors = ends.gather(-1, both.pairs).sum(-2, keepdim=True).add_(c)
    errors.narrow(-1, 0, positives).neg_()
    weights = both.weights.unsqueeze(-2)
    loss = softplus(errors, threshold=40) @ weights.mT

    d_logits = errors.sigmoid_().mul_(weights)
    d_logits.narrow(-1, 0, positives).neg_()
    d_ends = ends.zero_().scatter_add_(-1, both.pairs, d_logits.expand_as(both.pairs))
    d_a_b, d_c = times(d_ends, h).view(row), d_logits.sum(-1, keepdim=True)
    d_probe = (d_a_b @ w_e.mT).addcmul_(d_c, b_e)
    d_mean = (d_probe @ discriminator).mul_(summary.addcmul(summary, summary, value=-1))
    readout = pad(positive.degrees, (0, ends.shape[-1] - positive.degrees.shape[-1]))
    d_pooled = (d_mean @ w_e).view(by_end)
    d_sums = where_active(h, torch.cat([d_ends, readout], -2), torch.cat([a_b, d_pooled], -2))
    d_w_e = torch.cat([probe, d_mean], -2).mT @ torch.cat([d_a_b, pooled], -2)
    d_b_e = d_mean.addcmul(probe, d_c).squeeze(-2)
    return loss.view(row[:-2]), d_sums, [d_probe.mT * summary, d_w_e, d_b_e]


def _uniform(shape: tuple[int, ...], fan_in: int, generator: torch.Generator) -> nn.Parameter:
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))
