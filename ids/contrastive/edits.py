"""What an augmentation can do to a graph.

`view` gives the edited graph's summary from sums and counts, and is what training uses. `graph`
lists the edited edges, which only the next step of a chain needs. Neither changes its input.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import torch
from torch import Tensor

from ids.contrastive.draws import Draws
from ids.contrastive.graph import HostGraph, View, means_of
from ids.errors import InputError
from ids.kernels import add_rows, count, sum_rows


class Edit(Protocol):
    def view(self, graph: HostGraph, draws: Draws) -> View: ...

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph: ...


@dataclass(frozen=True)
class Keep:
    def view(self, graph: HostGraph, draws: Draws) -> View:
        return graph.view

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        return graph


@dataclass(frozen=True)
class Shuffle:
    """Deals the features of `edges` (all, if None) out again among them."""

    edges: Tensor | None = None

    def view(self, graph: HostGraph, draws: Draws) -> View:
        rows, hosts = _among(graph.edge_row, self.edges), _among(graph.destination, self.edges)
        # Shuffling the receivers instead of the rows reads the features in memory order.
        receivers = draws.shuffled(hosts)
        if self.edges is None:
            return _with_features(graph, sum_rows(graph.features, rows, receivers, graph.hosts))
        sums = add_rows(graph.host_sums.clone(), graph.features, rows, to=receivers, away=hosts)
        return _with_features(graph, sums)

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        edges = _among(_numbers(graph.edges, graph), self.edges)
        edge_row = graph.edge_row.index_put((draws.shuffled(edges),), graph.edge_row[edges])
        return replace(graph, edge_row=edge_row)


@dataclass(frozen=True)
class Mask:
    """Replaces the features of `edges` (all, if None) by noise."""

    edges: Tensor | None = None

    def view(self, graph: HostGraph, draws: Draws) -> View:
        if self.edges is None:
            return _with_features(graph, draws.noise_sums(graph.in_degree, graph.width))
        masked = count(_among(graph.destination, self.edges), graph.hosts)
        kept = _sums_without(graph, self.edges).to(graph.features.dtype)
        return _with_features(graph, kept.add_(draws.noise_sums(masked, graph.width)))

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        edges = _among(_numbers(graph.edges, graph), self.edges)
        features, new_rows = _with_noise_rows(graph, len(edges), draws)
        edge_row = graph.edge_row.index_put((edges,), new_rows)
        return replace(graph, edge_row=edge_row, features=features)


@dataclass(frozen=True)
class DropHosts:
    hosts: Tensor

    def view(self, graph: HostGraph, draws: Draws) -> View:
        kept = self._kept_pairs(graph)
        # Dropped pairs are summed into a spare host, so no shape depends on the draw.
        receivers = graph.pairs[1].where(kept, graph.hosts).int()
        sums = sum_rows(graph.pair_sums, _numbers(len(kept), graph), receivers, graph.hosts + 1)
        return View.of(sums[:-1], graph.pairs, graph.pair_counts * kept, graph.features.dtype)

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        return _only(graph, self._kept_pairs(graph)[graph.edge_pair])

    def _kept_pairs(self, graph: HostGraph) -> Tensor:
        return (count(self.hosts, graph.hosts) == 0)[graph.pairs].all(dim=0)


@dataclass(frozen=True)
class DropEdges:
    edges: Tensor

    def view(self, graph: HostGraph, draws: Draws) -> View:
        dropped = count(_among(graph.edge_pair, self.edges), graph.pairs.shape[1])
        sums = _sums_without(graph, self.edges)
        return View.of(sums, graph.pairs, graph.pair_counts - dropped, graph.features.dtype)

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        return _only(graph, count(self.edges, graph.edges) == 0)


@dataclass(frozen=True)
class Add:
    """New edges with the features of the edges `copied`, or with noise if that is None."""

    source: Tensor
    destination: Tensor
    copied: Tensor | None
    new_hosts: int = 0

    def view(self, graph: HostGraph, draws: Draws) -> View:
        hosts = graph.hosts + self.new_hosts
        sums = torch.cat([graph.host_sums, graph.host_sums.new_zeros(self.new_hosts, graph.width)])
        if self.copied is None:
            sums = sums.to(graph.features.dtype)
            sums += draws.noise_sums(count(self.destination, hosts), graph.width)
        else:
            add_rows(sums, graph.features, _among(graph.edge_row, self.copied), self.destination)
        if hosts**2 <= len(self.source):  # few hosts: count the new edges of every possible pair
            counts = count(self.source * hosts + self.destination, hosts**2)
            counts.index_add_(0, graph.pairs[0] * hosts + graph.pairs[1], graph.pair_counts)
            return View.of(sums, _all_pairs(hosts, counts.device), counts, graph.features.dtype)
        pairs = torch.cat([graph.pairs, torch.stack([self.source, self.destination])], dim=1)
        counts = torch.cat([graph.pair_counts, torch.ones_like(self.source)])
        return View.of(sums, pairs, counts, graph.features.dtype)

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        if self.copied is None:
            features, rows = _with_noise_rows(graph, len(self.source), draws)
        else:
            features, rows = graph.features, graph.edge_row[self.copied]
        return HostGraph.of(
            graph.hosts + self.new_hosts,
            torch.cat([graph.source, self.source]),
            torch.cat([graph.destination, self.destination]),
            features,
            torch.cat([graph.edge_row, rows]),
        )


@dataclass(frozen=True)
class Edges:
    """The whole new graph, edge by edge: the plain way to write an augmentation of your own."""

    source: Tensor  # [edges]
    destination: Tensor  # [edges]
    features: Tensor  # [edges, features]

    def view(self, graph: HostGraph, draws: Draws) -> View:
        return self.graph(graph, draws).view

    def graph(self, graph: HostGraph, draws: Draws) -> HostGraph:
        edges, ends = len(self.source), torch.cat([self.source, self.destination])
        # The kernels check no bounds, so what a user's code returns is checked here.
        if (
            len(ends) != 2 * edges
            or self.features.shape != (edges, graph.width)
            or (ends < 0).any()
        ):
            raise InputError(
                f"Edges needs {edges} sources and destinations, none negative, and features of "
                f"shape ({edges}, {graph.width}), not {tuple(self.features.shape)}"
            )
        hosts = max(graph.hosts, int(ends.max()) + 1 if edges else 0)
        features = self.features.to(graph.features.dtype)
        return HostGraph.of(hosts, self.source, self.destination, features, _numbers(edges, graph))


def checked(edit: Edit, graph: HostGraph) -> Edit:
    """A user's edit, fit for kernels that check no bounds. Looking makes a GPU wait.

    An edge that is named twice is dropped, masked or shuffled once.
    """
    indices: list[tuple[Tensor | None, int]] = []
    if isinstance(edit, Shuffle | Mask | DropEdges):
        indices = [(edit.edges, graph.edges)]
    elif isinstance(edit, DropHosts):
        indices = [(edit.hosts, graph.hosts)]
    elif isinstance(edit, Add):
        hosts = graph.hosts + edit.new_hosts
        indices = [(edit.source, hosts), (edit.destination, hosts), (edit.copied, graph.edges)]
    given = [(index, size) for index, size in indices if index is not None]
    name = type(edit).__name__
    if any(index.shape != (len(given[0][0]),) for index, _ in given):
        raise InputError(f"{name} needs vectors of one length")
    for index, size in given:
        if index.is_floating_point() or index.dtype == torch.bool:
            raise InputError(f"{name} needs the numbers of edges or hosts, not {index.dtype}")
        if len(index) and not 0 <= index.min() <= index.max() < size:
            raise InputError(f"{name} has a number outside 0 to {size - 1}")
    if isinstance(edit, Shuffle | Mask | DropEdges) and edit.edges is not None:
        distinct = edit.edges.unique()
        return replace(edit, edges=distinct) if len(distinct) < len(edit.edges) else edit
    return edit


def _among(values: Tensor, edges: Tensor | None) -> Tensor:
    return values if edges is None else values.index_select(0, edges)


def _numbers(size: int, graph: HostGraph) -> Tensor:
    return torch.arange(size, dtype=torch.int32, device=graph.pairs.device)


def _sums_without(graph: HostGraph, edges: Tensor) -> Tensor:
    """Each host's sum of incoming features, less those of `edges`."""
    rows, hosts = _among(graph.edge_row, edges), _among(graph.destination, edges)
    return add_rows(graph.host_sums.clone(), graph.features, rows, hosts, -1.0)


def _with_features(graph: HostGraph, sums: Tensor) -> View:
    """The graph's own edges, carrying other features."""
    return replace(graph.view, means=means_of(sums, graph.in_degree, graph.features.dtype))


def _with_noise_rows(graph: HostGraph, rows: int, draws: Draws) -> tuple[Tensor, Tensor]:
    features = torch.cat([graph.features, draws.noise(rows, graph.width)])
    return features, len(graph.features) + _numbers(rows, graph)


def _only(graph: HostGraph, kept: Tensor) -> HostGraph:
    return replace(graph, edge_pair=graph.edge_pair[kept], edge_row=graph.edge_row[kept])


@lru_cache(maxsize=8)
def _all_pairs(hosts: int, device: torch.device) -> Tensor:
    keys = torch.arange(hosts**2, device=device)
    return torch.stack([keys // hosts, keys % hosts])
