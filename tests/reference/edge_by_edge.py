"""Anomal-E as the paper writes it, with an embedding for every edge.

An oracle, and the benchmarks' baseline. It shares nothing with `ids` but the random draws.
"""

from dataclasses import dataclass, replace

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, linear


@dataclass(frozen=True)
class EdgeList:
    hosts: int
    source: torch.Tensor
    destination: torch.Tensor
    features: torch.Tensor

    @classmethod
    def of(cls, graph):
        return cls(graph.hosts, graph.source.long(), graph.destination.long(), graph.edge_features)

    def __len__(self):
        return len(self.source)

    def only(self, kept):
        return EdgeList(self.hosts, self.source[kept], self.destination[kept], self.features[kept])

    def plus(self, source, destination, features, new_hosts=0):
        old, new = (self.source, self.destination, self.features), (source, destination, features)
        return EdgeList(self.hosts + new_hosts, *map(torch.cat, zip(old, new, strict=True)))


def augment(graph, name, rate, draws):
    edges, hosts, width = len(graph), graph.hosts, graph.features.shape[1]
    some = round(rate * edges)
    if name.startswith(("perm", "mask")):
        chosen = (
            torch.arange(edges, dtype=torch.int32) if "all" in name else draws.subset(edges, some)
        )
        features = graph.features.clone()
        if name.startswith("perm"):
            features[draws.shuffled(chosen)] = graph.features[chosen]
        else:
            features[chosen] = draws.noise(len(chosen), width).to(features)
        return replace(graph, features=features)
    if name == "drop-nodes":
        gone = draws.subset(hosts, min(round(rate * hosts), hosts - 2))
        return graph.only(~torch.isin(graph.source, gone) & ~torch.isin(graph.destination, gone))
    if name == "drop-edges":
        return graph.only(
            ~torch.isin(torch.arange(edges), draws.subset(edges, min(some, edges - 1)))
        )
    if name == "add-real-nodes":
        added = round(rate * hosts)
        new = torch.arange(hosts, hosts + added).repeat(round(edges / hosts))
        senders, receivers = draws.integers(hosts, len(new)), draws.integers(hosts, len(new))
        features = graph.features[draws.integers(edges, 2 * len(new))]
        return graph.plus(torch.cat([senders, new]), torch.cat([new, receivers]), features, added)
    if name in ("add-real-edges", "add-rand-edges"):
        source, destination = draws.integers(hosts, some), draws.integers(hosts, some)
        real = name == "add-real-edges"
        features = graph.features[draws.integers(edges, some)] if real else draws.noise(some, width)
        return graph.plus(source, destination, features.to(graph.features))
    assert name == "identity"
    return graph


def embed(weights, graph):
    """z for every edge. `weights` are named as in `DeepGraphInfomax.named_parameters`."""
    degree = torch.bincount(graph.destination, minlength=graph.hosts).clamp(min=1)[:, None]

    def mean_over_incoming(rows):
        sums = rows.new_zeros(graph.hosts, rows.shape[1])
        return sums.index_add(0, graph.destination, rows) / degree

    h = graph.features.new_ones(graph.hosts, graph.features.shape[1])
    layer = 0
    while (prefix := f"encoder.layers.{layer}.") + "bias" in weights:
        messages = torch.cat([h[graph.source], graph.features], 1) if layer else graph.features
        w = torch.cat([weights[prefix + "node_weight"], weights[prefix + "edge_weight"]]).T
        h = linear(
            torch.cat([h, mean_over_incoming(messages)], 1), w, weights[prefix + "bias"]
        ).relu()
        layer += 1
    ends = torch.cat([h.index_select(0, graph.source), h.index_select(0, graph.destination)], 1)
    return linear(ends, weights["encoder.pair_weight"], weights["encoder.pair_bias"])


def loss(weights, positive, negative):
    z_positive, z_negative = embed(weights, positive), embed(weights, negative)
    probe = weights["discriminator"] @ z_positive.mean(0).sigmoid()
    real, fake = z_positive @ probe, z_negative @ probe
    return binary_cross_entropy_with_logits(real, torch.ones_like(real)) + (
        binary_cross_entropy_with_logits(fake, torch.zeros_like(fake))
    )
