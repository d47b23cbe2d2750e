"""Anomal-E (Caville et al., 2022) as plain PyG modules: E-GraphSAGE, trained by Deep Graph Infomax.

A graph is a `Data` with `edge_index`, `edge_attr` and `num_nodes`. These modules embed every edge,
as the paper does. `fast/` gets the same loss and gradients from their weights without doing so.
"""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear

if TYPE_CHECKING:
    from torch_geometric.data import Data


def incoming_mean(messages: Tensor, edge_index: Tensor, hosts: int) -> Tensor:
    """Each host's mean of the messages on its incoming edges."""
    from torch_geometric.utils import scatter  # takes seconds, which the fast path does without

    return scatter(messages, edge_index[1], 0, hosts, "mean")


class EGraphSAGEConv(nn.Module):
    """h_v = ReLU(W [h_v ; mean of [h_u ; e_uv]] + b), the mean being over v's incoming edges.

    The first layer's h is all ones, so its messages are the edges' features alone.
    """

    def __init__(
        self, features: int, width: int, first: bool, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        self.first = first
        node_inputs = features if first else 2 * width
        weight = torch.empty(node_inputs + features, width)  # Wᵀ
        nn.init.xavier_uniform_(weight, nn.init.calculate_gain("relu"), generator)
        self.node_weight = nn.Parameter(weight[:node_inputs].clone())
        self.edge_weight = nn.Parameter(weight[node_inputs:].clone())
        self.bias = _uniform((width,), len(weight), generator)

    def forward(self, h: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        messages = edge_attr if self.first else torch.cat([h[edge_index[0]], edge_attr], 1)
        inputs = torch.cat([h, incoming_mean(messages, edge_index, len(h))], 1)
        return (inputs @ torch.cat([self.node_weight, self.edge_weight]) + self.bias).relu()


def host_embeddings(layers: nn.ModuleList, graph: "Data") -> Tensor:
    """h after the last layer, [hosts, width]"""
    h = graph.edge_attr.new_ones(graph.num_nodes, graph.num_edge_features)
    for layer in layers:
        h = layer(h, graph.edge_index, graph.edge_attr)
    return h


class EGraphSAGE(nn.Module):
    """z_uv = W_e [h_u ; h_v] + b_e, an embedding of 2 · `width` numbers for every edge."""

    def __init__(
        self, features: int, width: int, depth: int = 1, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        self.features = features
        self.layers = nn.ModuleList(
            EGraphSAGEConv(features, width, layer == 0, generator) for layer in range(depth)
        )
        self.pair_weight = _uniform((2 * width, 2 * width), 2 * width, generator)  # W_e
        self.pair_bias = _uniform((2 * width,), 2 * width, generator)  # b_e

    def hosts(self, graph: "Data") -> Tensor:
        return host_embeddings(self.layers, graph)

    def forward(self, graph: "Data") -> Tensor:
        h = self.hosts(graph)
        ends = torch.cat([h.index_select(0, hosts) for hosts in graph.edge_index], 1)
        return linear(ends, self.pair_weight, self.pair_bias)


class DeepGraphInfomax(nn.Module):
    """Tells the edges of a positive view from those of a negative one, by the first's summary."""

    def __init__(self, encoder: Any, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.encoder = encoder
        size = len(encoder.pair_bias)
        self.discriminator = _uniform((size, size), size, generator)  # D

    def forward(self, positive: "Data", negative: "Data") -> Tensor:
        return self.loss(self.encoder(positive), self.encoder(negative))

    def summary(self, z: Tensor) -> Tensor:
        """s = σ(mean of z)"""
        return z.mean(0).sigmoid()

    def discriminate(self, z: Tensor, summary: Tensor) -> Tensor:
        """Each edge's logit, zᵀ D s"""
        return z @ (self.discriminator @ summary)

    def loss(self, z_positive: Tensor, z_negative: Tensor) -> Tensor:
        """The positive edges' cross-entropy against 1, plus the negative edges' against 0."""
        summary = self.summary(z_positive)
        real, fake = (self.discriminate(z, summary) for z in (z_positive, z_negative))
        return binary_cross_entropy_with_logits(real, torch.ones_like(real)) + (
            binary_cross_entropy_with_logits(fake, torch.zeros_like(fake))
        )


def _uniform(
    shape: tuple[int, ...], fan_in: int, generator: torch.Generator | None
) -> nn.Parameter:
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))
