"""FN-GNN (Tran and Park, 2024) as a plain PyG module, on a graph that lists every edge.

Flows are nodes, joined if they share an address. `fast.py` gets the same logits and gradients from
sums over groups of flows, and is what a sweep trains.
"""

import warnings
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, SAGEConv

from ids.continual.nodes import Nodes


class FNGNN(nn.Module):
    """g = ReLU(GCNConv(x)),  h = ReLU(SAGEConv([x ; g])),  logit = w · h + b

    With `cached`, GCNConv keeps its normalised matrix, so the module serves one graph only.
    """

    def __init__(self, features: int, width: int, cached: bool = False) -> None:
        super().__init__()
        self.gcn = GCNConv(features, width, cached=cached)
        self.sage = SAGEConv(features + width, width)
        self.head = nn.Linear(width, 1)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        """[flows] logits; above zero means attack. `adjacency` may be an `edge_index` too."""
        g = self.gcn(x, adjacency).relu()
        h = self.sage(torch.cat([x, g], dim=1), adjacency).relu()
        return self.head(h)[:, 0]

    @classmethod
    def with_weights(cls, weights: Mapping[str, np.ndarray], cached: bool = False) -> "FNGNN":
        """The network that a sweep trained, from its `weights`."""
        features, width = weights["gcn"].shape
        state = in_pyg_layout({name: torch.tensor(array) for name, array in weights.items()})
        network = cls(features, width, cached).to(state["gcn.bias"].dtype)
        network.load_state_dict(state)
        return network


def cliques(nodes: Nodes, edges: str, dtype: torch.dtype = torch.float32) -> Tensor:
    """The sparse [flows, flows] adjacency matrix of an edge rule, without self-loops."""
    rows = [nodes.neighbours(flow, edges) for flow in range(len(nodes))]
    starts = torch.tensor(np.cumsum([0, *map(len, rows)]))
    columns = torch.from_numpy(np.concatenate(rows))
    ones = torch.ones(len(columns), dtype=dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that sparse matrices are in beta
        return torch.sparse_csr_tensor(starts, columns, ones, (len(rows),) * 2)


def in_pyg_layout(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The fast path's weights, or their gradients, under the names of `FNGNN`."""
    (own_x, mean_x), (own_g, mean_g) = tensors["sage_x"].chunk(2), tensors["sage_g"].chunk(2)
    return {
        "gcn.lin.weight": tensors["gcn"].T,
        "gcn.bias": tensors["gcn_bias"],
        "sage.lin_r.weight": torch.cat([own_x, own_g]).T,
        "sage.lin_l.weight": torch.cat([mean_x, mean_g]).T,
        "sage.lin_l.bias": tensors["sage_bias"],
        "head.weight": tensors["head"][None],
        "head.bias": tensors["head_bias"],
    }
