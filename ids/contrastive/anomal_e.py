"""E-GraphSAGE and Deep Graph Infomax (Caville et al., 2022), without an embedding per edge.

z_uv = W_e [h_u ; h_v] + b_e depends only on the two hosts, and DGI's logit is linear in z. So the
mean of z is a degree-weighted mean of h, and an edge's logit is a·h_u + b·h_v + c.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, softplus
from torch_geometric.nn import MessagePassing

from ids.contrastive.graph import View


class EGraphSAGEConv(MessagePassing):
    """h_v = ReLU(W [h_v ; mean of h_u ; m_v] + b). In the first layer: ReLU(W [1 ; m_v] + b)."""

    def __init__(self, features: int, width: int, first: bool, generator: torch.Generator) -> None:
        super().__init__(aggr="sum")
        node_inputs = features if first else 2 * width
        weight = torch.empty(width, node_inputs + features)
        nn.init.xavier_uniform_(weight, nn.init.calculate_gain("relu"), generator)
        self.node_weight = nn.Parameter(weight[:, :node_inputs].clone())
        self.edge_weight = nn.Parameter(weight[:, node_inputs:].clone())
        self.bias = _uniform((width,), weight.shape[1], generator)

    def forward(self, view: View, h: Tensor | None) -> Tensor:
        if h is None:  # all ones, so their part is one more bias
            return linear(view.means, self.edge_weight, self.node_weight.sum(1) + self.bias).relu_()
        incoming = view.degrees[1].index_select(0, view.pairs[1])
        share = view.weights / incoming.where(incoming > 0, 1)
        neighbours = self.propagate(view.pairs, h=h, share=share)
        nodes = linear(torch.cat([h, neighbours], dim=1), self.node_weight, self.bias)
        return torch.addmm(nodes, view.means, self.edge_weight.T).relu_()

    def message(self, h_j: Tensor, share: Tensor) -> Tensor:
        return h_j * share[:, None]


class EGraphSAGE(nn.Module):
    def __init__(self, features: int, width: int, depth: int, generator: torch.Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            EGraphSAGEConv(features, width, layer == 0, generator) for layer in range(depth)
        )
        self.pair_weight = _uniform((2 * width, 2 * width), 2 * width, generator)  # W_e
        self.pair_bias = _uniform((2 * width,), 2 * width, generator)  # b_e

    def forward(self, view: View) -> Tensor:
        """h, [hosts, width]."""
        h = None
        for layer in self.layers:
            h = layer(view, h)
        assert h is not None
        return h

    def halves(self, view: View) -> tuple[Tensor, Tensor]:
        """Two [hosts, 2 · width] tables such that z_uv = first[u] + second[v]."""
        h = self(view)
        of_source, of_destination = self.pair_weight.chunk(2, dim=1)
        return linear(h, of_source), linear(h, of_destination, self.pair_bias)


class DeepGraphInfomax(nn.Module):
    def __init__(self, encoder: EGraphSAGE, generator: torch.Generator) -> None:
        super().__init__()
        self.encoder = encoder
        size = len(encoder.pair_bias)
        self.discriminator = _uniform((size, size), size, generator)  # D

    def forward(self, positive: View, negative: View) -> Tensor:
        """Mean cross-entropy of the positive edges against 1, plus the negative ones against 0."""
        w_e, b_e = self.encoder.pair_weight, self.encoder.pair_bias
        h_positive, h_negative = self.encoder(positive), self.encoder(negative)
        summary = torch.addmv(b_e, w_e, (positive.degrees @ h_positive).flatten()).sigmoid()
        probe = self.discriminator @ summary  # an edge's logit is z · probe
        a_b, c = (probe @ w_e).view(2, -1), probe @ b_e

        def logits(view: View, h: Tensor) -> Tensor:
            return linear(a_b, h).gather(1, view.pairs).sum(0) + c

        return positive.weights @ softplus(-logits(positive, h_positive), threshold=40) + (
            negative.weights @ softplus(logits(negative, h_negative), threshold=40)
        )


def _uniform(shape: tuple[int, ...], fan_in: int, generator: torch.Generator) -> nn.Parameter:
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))
