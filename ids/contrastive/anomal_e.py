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
        # Kept as Wᵀ, whose gradient is the quicker product when there are many hosts.
        weight = torch.empty(node_inputs + features, width)
        nn.init.xavier_uniform_(weight, nn.init.calculate_gain("relu"), generator)
        self.node_weight = nn.Parameter(weight[:node_inputs].clone())
        self.edge_weight = nn.Parameter(weight[node_inputs:].clone())
        self.bias = _uniform((width,), len(weight), generator)

    def forward(self, view: View, h: Tensor | None) -> Tensor:
        if h is None:  # all ones, so their part is one more bias
            nodes = self.node_weight.sum(0) + self.bias
        else:
            neighbours = self.propagate(view.mean_of_neighbours(), h=h)
            nodes = torch.addmm(self.bias, torch.cat([h, neighbours], dim=1), self.node_weight)
        return torch.addmm(nodes, view.means, self.edge_weight).relu_()

    def message_and_aggregate(self, edge_index: Tensor, h: Tensor) -> Tensor:
        return torch.sparse.mm(edge_index, h)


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
        self._layer_weights = list(encoder.layers.parameters())

    def forward(self, positive: View, negative: View) -> tuple[Tensor, list[Tensor]]:
        """The loss, and its gradients in the order of `parameters()`."""
        both = positive.beside(negative)
        h = self.encoder(both)
        head = self.discriminator, self.encoder.pair_weight, self.encoder.pair_bias
        with torch.no_grad():
            loss, d_h, d_head = _infomax(h, both, positive, *head)
        return loss, [*d_head, *torch.autograd.grad(h, self._layer_weights, d_h)]


def _infomax(
    h: Tensor, both: View, positive: View, discriminator: Tensor, w_e: Tensor, b_e: Tensor
) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
    """Mean cross-entropy of the positive edges against 1, plus that of the negative against 0.

    The gradients (d_x is ∂loss/∂x) are written out: all are of rank 1 or 2, and autograd takes
    twice as long by building each term as a full matrix.
    """
    hosts, pairs = len(positive.means), len(positive.weights)  # the positive ones come first
    pooled = (positive.degrees @ h[:hosts]).view(-1)
    summary = torch.addmv(b_e, w_e, pooled).sigmoid_()  # s = σ(mean of z)
    probe = discriminator @ summary  # an edge's logit is z · D s
    a_b, c = (probe @ w_e).view(2, -1), probe @ b_e
    errors = (a_b @ h.T).gather(1, both.pairs).sum(0).add_(c)
    errors[:pairs].neg_()
    loss = both.weights @ softplus(errors, threshold=40)

    d_logits = errors.sigmoid_().mul_(both.weights)
    d_logits[:pairs].neg_()
    d_ends = torch.zeros_like(both.degrees).scatter_add_(1, both.pairs, d_logits.expand(2, -1))
    d_a_b, d_c = (d_ends @ h).view(-1), d_logits.sum()
    d_probe = torch.addmv(d_c * b_e, w_e, d_a_b)
    d_mean = (d_probe @ discriminator).mul_(summary.addcmul(summary, summary, value=-1))
    d_h = d_ends.T @ a_b
    d_h[:hosts].addmm_(positive.degrees.T, (d_mean @ w_e).view(2, -1))
    d_w_e = torch.stack([probe, d_mean]).T @ torch.stack([d_a_b, pooled])
    return loss, d_h, (torch.outer(d_probe, summary), d_w_e, d_mean.addcmul(probe, d_c))


def _uniform(shape: tuple[int, ...], fan_in: int, generator: torch.Generator) -> nn.Parameter:
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))
