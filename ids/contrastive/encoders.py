"""Encoders: any PyG module that gives each host an embedding.

A registered class is built with the number of features and its own settings, and is called with
`x`, `edge_index` and `edge_attr`. A host's `x` is the mean of the features on its incoming edges.
"""

import copy
import inspect
from typing import TYPE_CHECKING, Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, linear

from ids.contrastive.anomal_e import EGraphSAGE, incoming_mean
from ids.contrastive.published import ENCODER
from ids.errors import InputError
from ids.registry import Registry
from ids.settings import between

if TYPE_CHECKING:
    from torch_geometric.data import Data

ENCODERS: Registry[type[nn.Module]] = Registry("encoder")
ENCODERS[ENCODER] = EGraphSAGE


@ENCODERS.register("gatv2")
class GATv2(nn.Module):
    """Brody, Alon and Yahav (2022): a host attends to its neighbours, by their edges' features."""

    def __init__(
        self, features: int, width: int, depth: int, heads: Annotated[int, between(1, 64)] = 4
    ) -> None:
        from torch_geometric.nn import GATv2Conv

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
        width = self._tried().shape[1]  # which also gives lazy modules their shapes
        pair = nn.Linear(2 * width, 2 * width)
        self.pair_weight, self.pair_bias = pair.weight, pair.bias
        self.takes_float64 = self._runs_in_float64()
        self.train()

    @torch.no_grad()
    def _tried(self) -> Tensor:
        """h of a few made-up hosts, unless the module breaks a rule that its results rely on."""
        name = type(self.module).__name__
        try:
            inspect.signature(self.module.forward).bind("x", "edge_index", "edge_attr")
        except TypeError:
            raise InputError(f"{name}.forward must take x, edge_index and edge_attr") from None
        h = self.hosts(_made_up(self.features))
        if not isinstance(h, Tensor) or h.ndim != 2 or len(h) != 3:
            raise InputError(f"{name} must return a row for each host")
        # The files of all conditions are scored as one graph.
        in_crowd = self.hosts(_made_up(self.features, groups=2))[-3:]
        if not torch.allclose(in_crowd, h, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise InputError(
                f"{name} gives a host another row once unconnected hosts join: in eval mode it "
                "must not pool or normalise over the graph, cache it, or draw random numbers"
            )
        return h

    @torch.no_grad()
    def _runs_in_float64(self) -> bool:
        """Not if it makes float32 tensors of its own, as PyG's `degree` does."""
        try:
            copy.deepcopy(self).double().hosts(_made_up(self.features, dtype=torch.float64))
        except RuntimeError:
            return False
        return True

    def hosts(self, graph: "Data") -> Tensor:
        """h, [hosts, width]"""
        x = incoming_mean(graph.edge_attr, graph.edge_index, graph.num_nodes)
        return self.module(x, graph.edge_index, graph.edge_attr)

    def halves(self, graph: "Data") -> tuple[Tensor, Tensor]:
        """Two tables such that z_uv = first[u] + second[v], since hosts are fewer than edges."""
        h, (of_source, of_destination) = self.hosts(graph), self.pair_weight.chunk(2, 1)
        return linear(h, of_source), linear(h, of_destination, self.pair_bias)

    def forward(self, graph: "Data") -> Tensor:
        """z, [edges, 2 · width]"""
        (first, second), (source, destination) = self.halves(graph), graph.edge_index
        return first.index_select(0, source).add_(second.index_select(0, destination))


Encoder = EGraphSAGE | EdgeEncoder


def _made_up(features: int, groups: int = 1, dtype: torch.dtype = torch.float32) -> "Data":
    """Unconnected groups of three hosts. The last is the same however many there are."""
    from torch_geometric.data import Data

    links = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    edge_index = torch.cat([links + 3 * group for group in reversed(range(groups))], 1)
    edge_attr = torch.arange(4 * groups * features, dtype=dtype).sin().view(-1, features)
    return Data(None, edge_index, edge_attr, num_nodes=3 * groups)
