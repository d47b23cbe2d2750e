"""Encoders: any PyG module that gives each host an embedding.

A registered class is built with the number of features and its own settings, and is called with
`x`, `edge_index` and `edge_attr`. A host's `x` is the mean of the features on its incoming edges.
"""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, linear
from torch_geometric.data import Data
from torch_geometric.nn import GATv2Conv
from torch_geometric.utils import scatter

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.published import ENCODER
from ids.errors import InputError
from ids.registry import Registry
from ids.settings import between

ENCODERS: Registry[type[nn.Module]] = Registry("encoder")
ENCODERS[ENCODER] = EGraphSAGE


@ENCODERS.register("gatv2")
class GATv2(nn.Module):
    """Brody, Alon and Yahav (2022): a host attends to its neighbours, by their edges' features."""

    def __init__(
        self, features: int, width: int, depth: int, heads: Annotated[int, between(1, 64)] = 4
    ) -> None:
        super().__init__()
        each = -(-width // heads)
        self.layers = nn.ModuleList(
            GATv2Conv(inputs, each, heads, edge_dim=features, add_self_loops=False, residual=True)
            for inputs in [features] + [each * heads] * (depth - 1)
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        for layer in self.layers:
            x = elu(layer(x, edge_index, edge_attr))
        return x


class EdgeEncoder(nn.Module):
    """z_uv = W_e [h_u ; h_v] + b_e, as in E-GraphSAGE, with h from any module."""

    def __init__(self, module: nn.Module, features: int) -> None:
        super().__init__()
        self.module, self.features = module.eval(), features
        # One pass tells its width, and gives lazy modules their shapes.
        edge_index = torch.tensor([[0, 1], [1, 0]])
        with torch.no_grad():
            h = self.hosts(Data(None, edge_index, torch.ones(2, features), num_nodes=3))
        if not isinstance(h, Tensor) or h.ndim != 2 or len(h) != 3:
            raise InputError(f"{type(module).__name__} must return a row for each host")
        pair = nn.Linear(2 * h.shape[1], 2 * h.shape[1])
        self.pair_weight, self.pair_bias = pair.weight, pair.bias
        self.train()

    def hosts(self, graph: Data) -> Tensor:
        """h, [hosts, width]"""
        x = scatter(graph.edge_attr, graph.edge_index[1], 0, graph.num_nodes, "mean")
        return self.module(x, graph.edge_index, graph.edge_attr)

    def halves(self, graph: Data) -> tuple[Tensor, Tensor]:
        """Two tables such that z_uv = first[u] + second[v], since hosts are fewer than edges."""
        h, (of_source, of_destination) = self.hosts(graph), self.pair_weight.chunk(2, 1)
        return linear(h, of_source), linear(h, of_destination, self.pair_bias)

    def forward(self, graph: Data) -> Tensor:
        """z, [edges, 2 · width]"""
        (first, second), (source, destination) = self.halves(graph), graph.edge_index
        return first.index_select(0, source).add_(second.index_select(0, destination))


Encoder = EGraphSAGE | EdgeEncoder
