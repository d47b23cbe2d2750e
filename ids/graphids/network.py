"""GraphIDS as a plain module: an encoder of flows, and a Transformer that reconstructs them."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ids.contrastive.anomal_e import incoming_mean

if TYPE_CHECKING:
    from torch_geometric.data import Data

HEADS, TRANSFORMER_WIDTH = 4, 32


class GraphIDSNetwork(nn.Module):
    """h_v = ReLU(W m_v + b),  z_uv = W_e [h_u ; h_v] + b_e,  score = mean of (ẑ − z)²"""

    low: Tensor  # [features], as is the next: they scale the features to [0, 1]
    span: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.register_buffer("low", torch.zeros(features))
        self.register_buffer("span", torch.ones(features))
        self.encoder = nn.ModuleDict(
            {"host": nn.Linear(features, features), "pair": nn.Linear(2 * features, width)}
        )
        size = TRANSFORMER_WIDTH
        # It has no dropout and stays in training mode, where torch reads a mask as numbers.
        self.transformer = nn.Transformer(size, HEADS, 1, 1, 4 * size, dropout=0, batch_first=True)
        self.into, self.out_of = nn.Linear(width, size), nn.Linear(size, width)

    def forward(self, graph: "Data", windows: Tensor) -> Tensor:
        """The score of each flow, edge by edge. `windows` is [2, windows, flows] of hosts."""
        means = incoming_mean(graph.edge_attr, graph.edge_index, graph.num_nodes)
        return self.errors(self.embed(means, windows))

    def embed(self, means: Tensor, ends: Tensor) -> Tensor:
        """z, from each host's mean m_v. `ends` stacks sources on destinations, in any shape."""
        h = self.encoder["host"]((means[ends] - self.low) / self.span).relu()
        return self.encoder["pair"](torch.cat([h[0], h[1]], -1))

    def errors(
        self, z: Tensor, masked_links: Tensor | None = None, counts: Tensor | None = None
    ) -> Tensor:
        """[windows, rows], from z of [windows, rows, width].

        `masked_links` is [rows, rows]. A row stands for `counts` equal flows: attending to each of
        them is attending to one whose logit is higher by the logarithm of their count.
        """
        x, copies = self.into(z), None if counts is None else counts.log()
        padding = {f"{part}_key_padding_mask": copies for part in ("src", "tgt", "memory")}
        links = {f"{part}_mask": masked_links for part in ("src", "tgt", "memory")}
        reconstructed = self.out_of(self.transformer(x, x, **links, **padding))
        return (reconstructed - z).square().mean(-1)
