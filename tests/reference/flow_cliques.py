"""FN-GNN from PyG's own layers, on a graph that lists every edge of every clique."""

import warnings

import numpy as np
import torch
from torch_geometric.nn import GCNConv, SAGEConv


def adjacency(source, destination, edges, dtype=torch.float32):
    """The sparse [flows, flows] matrix of an edge rule, without self-loops."""
    rows = []
    for flow in range(len(source)):
        joined = np.zeros(len(source), bool)
        if edges in ("source", "either"):
            joined |= source == source[flow]
        if edges in ("destination", "either"):
            joined |= destination == destination[flow]
        joined[flow] = False
        rows.append(np.flatnonzero(joined))
    starts = torch.tensor(np.cumsum([0, *map(len, rows)]))
    columns = torch.from_numpy(np.concatenate(rows))
    ones = torch.ones(len(columns), dtype=dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that sparse matrices are in beta
        return torch.sparse_csr_tensor(starts, columns, ones, (len(rows),) * 2)


class CliqueFNGNN(torch.nn.Module):
    """Takes the weights of an `FNGNN`. GCNConv keeps its normalised matrix between epochs."""

    def __init__(self, weights):
        super().__init__()
        features, width = weights["gcn"].shape
        self.gcn = GCNConv(features, width, cached=True)
        self.sage = SAGEConv(features + width, width)
        self.head = torch.nn.Linear(width, 1)
        state = in_pyg_layout({name: torch.tensor(array) for name, array in weights.items()})
        self.to(state["gcn.bias"].dtype).load_state_dict(state)

    def forward(self, features, graph):
        g = self.gcn(features, graph).relu()
        h = self.sage(torch.cat([features, g], dim=1), graph).relu()
        return self.head(h)[:, 0]


def in_pyg_layout(tensors):
    """An `FNGNN`'s weights, or their gradients, under the names of `CliqueFNGNN`."""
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
