"""The flow graph, without its edges.

Flows with the same neighbourhood, themselves included, form a *group*: one source, one
destination, or one pair of both under `either`. Every sum over neighbours is a sum over groups.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ids.continual.by_degree import ByDegree
from ids.continual.nodes import Nodes
from ids.devices import on_device
from ids.flows.encoded import Flows
from ids.kernels import add_rows

Device = torch.device | str
_FLOWS_AT_ONCE, _PART_FLOWS = 2**20, 2**15


class Part(NamedTuple):
    """Some nodes of a graph, with all that a pass forward reads of them."""

    group: Tensor
    inputs: Tensor


class FlowGraph:
    """Everything about a graph that does not depend on the network's weights."""

    def __init__(
        self, nodes: Nodes, edges: str, device: Device = "cpu", dtype: torch.dtype = torch.float32
    ) -> None:
        keys = nodes.keys(edges)
        shape = [key.max() + 1 for key in keys]
        group, distinct = pd.factorize(np.ravel_multi_index(keys, shape))
        self.group = torch.tensor(group, device=device)  # [nodes]
        # Under `either`, a group touches the other groups of its source and of its destination.
        self._cliques = [
            torch.tensor(pd.factorize(hosts)[0], device=device)
            for hosts in (np.unravel_index(distinct, shape) if len(keys) > 1 else ())
        ]

        # In float64, since a float32 sum of a million rows loses three digits.
        copies = torch.tensor(nodes.copies, dtype=torch.float64)
        sums = copies.new_zeros(len(distinct), nodes.features.shape[1])
        features = on_device(nodes.features, sums.device)
        rows = torch.arange(len(nodes), dtype=torch.int32)
        totals = add_rows(sums, features, rows, torch.from_numpy(group), copies).to(device)
        members_count = torch.tensor(np.bincount(group, nodes.copies), device=device)[:, None]
        reach = self._with_touching(members_count)  # a node's neighbours, and itself
        self._members = members_count.to(dtype)  # [groups, 1], as is the next
        self.degree = (reach - 1).to(dtype)
        self._per_neighbour = 1 / self.degree.clamp(min=1)
        self.has_edges = bool(self.degree.any())

        # GCNConv's D̂^-½ Â D̂^-½ X, [groups, features]
        self.propagated = (reach.rsqrt() * self._with_touching(reach.rsqrt() * totals)).to(dtype)
        self._features, self._around = nodes.features, self._with_touching(totals).to(dtype)

    @cached_property
    def inputs(self) -> Tensor:
        """SAGEConv's view of X, [nodes, own features ; their mean over the neighbours]"""
        return self._inputs_at(slice(None))

    @cached_property
    def by_degree(self) -> tuple[ByDegree, Tensor]:
        """`inputs` in another form: the nodes, and each group's total features over its degree."""
        shares = self._per_neighbour * (self.degree > 0)
        nodes = ByDegree.of(self._features, self.group.numpy(), shares.numpy()[:, 0])
        return nodes, self._around * shares

    def parts(self) -> Iterator[Part]:
        """The nodes in order. Those of a large graph get their inputs only as they are read."""
        if len(self.group) <= _FLOWS_AT_ONCE or "inputs" in vars(self):
            yield Part(self.group, self.inputs)
            return
        for start in range(0, len(self.group), _PART_FLOWS):
            rows = slice(start, start + _PART_FLOWS)
            yield Part(self.group[rows], self._inputs_at(rows))

    def _inputs_at(self, rows: slice) -> Tensor:
        group = self.group[rows]
        inputs = self._around.new_empty(len(group), 2 * self._around.shape[1])
        own, around = inputs.chunk(2, dim=1)
        own.copy_(torch.tensor(self._features[rows]))
        torch.sub(self._around.index_select(0, group), own, out=around)
        around.mul_(self._per_neighbour[group])
        return inputs

    def group_totals(self, rows: Tensor) -> Tensor:
        """[nodes, k] → [groups, k]"""
        if rows.is_cpu:  # several times faster than `index_add` there
            return embedding_bag(self._by_group[0], rows, self._by_group[1], mode="sum")
        # On a GPU that walks each group in one thread, and one host may have most of the flows.
        return rows.new_zeros(len(self.degree), rows.shape[1]).index_add_(0, self.group, rows)

    def neighbour_mean(self, rows: Tensor) -> Tensor:
        """[groups, k], shared by a group's nodes → each node's mean of it over its neighbours."""
        return (self._with_touching(self._members * rows) - rows) * self._per_neighbour

    @cached_property
    def _by_group(self) -> tuple[Tensor, Tensor]:
        """The nodes in order of their groups, and where each group starts."""
        sizes = self.group.bincount()
        return self.group.argsort(stable=True), sizes.cumsum(0) - sizes

    def _with_touching(self, totals: Tensor) -> Tensor:
        """[groups, k] → the sums over each group's neighbourhood, itself included."""
        if not self._cliques:
            return totals
        source, destination = (
            torch.zeros_like(totals).index_add(0, clique, totals).index_select(0, clique)
            for clique in self._cliques
        )
        return source + destination - totals


class Stars:
    """Flows that are not joined to each other. Each has `degree` neighbours, whose mean features
    are its `context`. The network reads them as it reads a `FlowGraph`.
    """

    has_edges = True

    def __init__(self, features: Tensor, context: Tensor, degree: Tensor) -> None:
        self._has_neighbours = degree > 0  # [flows, 1]
        self.group = torch.arange(len(features), device=features.device)
        self.propagated = torch.lerp(context, features, 1 / (degree + 1))
        self.inputs = torch.cat([features, context * self._has_neighbours], dim=1)

    def parts(self) -> Iterator[Part]:
        yield Part(self.group, self.inputs)

    def group_totals(self, rows: Tensor) -> Tensor:
        return rows

    def neighbour_mean(self, rows: Tensor) -> Tensor:
        return rows * self._has_neighbours


Graph = FlowGraph | Stars


def graph_of(flows: Flows, edges: str, device: Device = "cpu") -> FlowGraph:
    """Built once for flows that are scored again and again."""
    return flows.derived((edges, str(device)), lambda: FlowGraph(Nodes.of(flows), edges, device))
