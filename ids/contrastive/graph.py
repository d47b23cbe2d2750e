"""The host graph, and the small summary of it that the encoder needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ids.devices import on_device
from ids.flows.encoded import Flows
from ids.kernels import add_rows, count, sum_rows

if TYPE_CHECKING:
    from torch_geometric.data import Data


class Averaging(NamedTuple):
    """A sparse matrix. `torch.sparse.mm` would sort it first, and wait for a GPU to do so."""

    source: Tensor
    destination: Tensor
    shares: Tensor

    def transposed(self) -> "Averaging":
        return Averaging(self.destination, self.source, self.shares)

    def times(self, h: Tensor) -> Tensor:
        flat = h.flatten(0, -2)
        sums = add_rows(flat.new_zeros(flat.shape), flat, *self)
        return sums.view(h.shape)


@dataclass(frozen=True)
class View:
    """All that E-GraphSAGE and DGI see of a graph. Its size does not depend on the edges'."""

    means: Tensor  # [hosts, features]: m_v, the mean over v's incoming edges, zero if none
    pairs: Tensor  # [2, pairs]: source and destination; a pair may be listed twice
    weights: Tensor  # [pairs]: each pair's share of the edges
    degrees: Tensor  # [2, hosts]: each host's share of the edges, going out and coming in

    @classmethod
    def of(cls, sums: Tensor, pairs: Tensor, counts: Tensor, dtype: torch.dtype) -> "View":
        """From each host's sum of incoming features and each pair's number of edges."""
        degrees = counts.new_zeros(2, len(sums)).scatter_add_(1, pairs, counts.expand(2, -1))
        edges = counts.sum().clamp(min=1).to(dtype)
        return cls(means_of(sums, degrees[1], dtype), pairs, counts / edges, degrees / edges)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.means, self.pairs, self.weights, self.degrees

    def beside(self, other: "View") -> "View":
        """Both as one graph with no edge between them, so that one pass encodes the two."""
        pairs = torch.cat([self.pairs, other.pairs], -1)
        pairs[..., self.pairs.shape[-1] :].add_(self.means.shape[-2])
        return View(
            torch.cat([self.means, other.means], -2),
            pairs,
            torch.cat([self.weights, other.weights], -1),
            torch.cat([self.degrees, other.degrees], -1),
        )

    def mean_of_neighbours(self) -> Averaging:
        """What averages over each host's incoming edges. The seeds of a stack are side by side."""
        incoming = self.degrees[..., 1, :].gather(-1, self.pairs[..., 1, :])
        shares = (self.weights / incoming.where(incoming > 0, 1)).flatten()
        pairs, hosts = self.pairs.view(-1, *self.pairs.shape[-2:]), self.means.shape[-2]
        size = len(pairs) * hosts
        pairs = pairs + torch.arange(0, size, hosts, device=pairs.device).view(-1, 1, 1)
        source, destination = pairs.transpose(0, 1).flatten(1)
        return Averaging(source, destination, shares)


def means_of(sums: Tensor, counts: Tensor, dtype: torch.dtype) -> Tensor:
    return sums.to(dtype, copy=True).mul_(counts.clamp(min=1).to(dtype).reciprocal_()[:, None])


@dataclass(frozen=True, eq=False)
class HostGraph:
    """A directed multigraph. Edges point to their pair and to their features, and hold neither."""

    hosts: int
    pairs: Tensor  # [2, pairs], int64, distinct
    edge_pair: Tensor  # [edges], int32 into `pairs`
    edge_row: Tensor  # [edges], int32 into `features`
    features: Tensor  # [rows, features]

    @classmethod
    def of(
        cls, hosts: int, source: Tensor, destination: Tensor, features: Tensor, edge_row: Tensor
    ) -> "HostGraph":
        pairs, edge_pair = _distinct(hosts, source, destination)
        return cls(hosts, pairs, edge_pair, edge_row, features)

    @classmethod
    def of_flows(cls, flows: Flows, device: torch.device) -> "HostGraph":
        """Flow i becomes edge 2i and, in the other direction, edge 2i + 1."""
        features, ends, flow_pair = (
            on_device(array, device) for array in (flows.features, flows.pairs, flows.flow_pair)
        )
        pairs, both_ways = _distinct(len(flows.hosts), ends.T.flatten(), ends.flip(0).T.flatten())
        edge_pair = both_ways.view(-1, 2).index_select(0, flow_pair).flatten()
        edge_row = torch.arange(len(edge_pair), dtype=torch.int32, device=device) >> 1
        return cls(len(flows.hosts), pairs, edge_pair, edge_row, features)

    def data(self) -> "Data":
        """The graph edge by edge, as PyG's modules take it."""
        from torch_geometric.data import Data

        edge_index = self.pairs.index_select(1, self.edge_pair)
        return Data(edge_index=edge_index, edge_attr=self.edge_features, num_nodes=self.hosts)

    @property
    def edges(self) -> int:
        return len(self.edge_pair)

    @property
    def width(self) -> int:
        return self.features.shape[1]

    @property
    def source(self) -> Tensor:
        """[edges]"""
        return self.pairs[0].int().index_select(0, self.edge_pair)

    @cached_property
    def destination(self) -> Tensor:
        """[edges]"""
        return self.pairs[1].int().index_select(0, self.edge_pair)

    @property
    def edge_features(self) -> Tensor:
        """[edges, features], a copy."""
        return self.features.index_select(0, self.edge_row)

    @cached_property
    def pair_counts(self) -> Tensor:
        return count(self.edge_pair, self.pairs.shape[1])

    @cached_property
    def in_degree(self) -> Tensor:
        return count(self.destination, self.hosts)

    @cached_property
    def pair_sums(self) -> Tensor:
        sums = sum_rows(self.features, self.edge_row, self.edge_pair, self.pairs.shape[1])
        return sums.to(self.features.dtype)

    @cached_property
    def host_sums(self) -> Tensor:
        return sum_rows(self.features, self.edge_row, self.destination, self.hosts)

    @cached_property
    def view(self) -> View:
        return View.of(self.host_sums, self.pairs, self.pair_counts, self.features.dtype)


def view_of(flows: Flows, device: torch.device, dtype: torch.dtype) -> View:
    """The unaugmented view, built once for flows that are scored again and again."""

    def make() -> View:
        graph = HostGraph.of_flows(flows, device)
        return View.of(graph.host_sums, graph.pairs, graph.pair_counts, dtype)

    return flows.derived(("view", device, dtype), make)


def _distinct(hosts: int, source: Tensor, destination: Tensor) -> tuple[Tensor, Tensor]:
    keys, inverse = torch.unique(destination.long() * hosts + source, return_inverse=True)
    return torch.stack([keys % hosts, keys // hosts]), inverse.int()
