"""The ten augmentations as the paper writes them, on a list of edges.

The benchmarks' baseline, and the tests' oracle. It shares nothing with `ids` but the random draws.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch_geometric.data import Data

from ids.contrastive.draws import Draws
from ids.contrastive.graph import HostGraph


@dataclass(frozen=True)
class EdgeList:
    hosts: int
    source: Tensor
    destination: Tensor
    features: Tensor

    @classmethod
    def of(cls, graph: HostGraph) -> "EdgeList":
        return cls(graph.hosts, graph.source.long(), graph.destination.long(), graph.edge_features)

    def data(self) -> Data:
        edge_index = torch.stack([self.source, self.destination])
        return Data(edge_index=edge_index, edge_attr=self.features, num_nodes=self.hosts)

    def __len__(self) -> int:
        return len(self.source)

    def only(self, kept: Tensor) -> "EdgeList":
        return EdgeList(self.hosts, self.source[kept], self.destination[kept], self.features[kept])

    def plus(
        self, source: Tensor, destination: Tensor, features: Tensor, new_hosts: int = 0
    ) -> "EdgeList":
        old, new = (self.source, self.destination, self.features), (source, destination, features)
        return EdgeList(self.hosts + new_hosts, *map(torch.cat, zip(old, new, strict=True)))


def augment(graph: EdgeList, name: str, rate: float, draws: Draws) -> EdgeList:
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
