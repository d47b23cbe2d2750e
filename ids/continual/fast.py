"""FN-GNN from sums over groups of flows: what `fn_gnn.py` computes, in time linear in flows.

GCNConv gives all the flows of a clique one value, so SAGEConv must see x again to tell two flows
of one host apart. In this order a flow's neighbours matter only through their mean features,
which makes a buffered summary exact for edges=source and edges=destination.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ids import narrow
from ids.continual.by_degree import PerFlowByDegree
from ids.continual.graph import Device, FlowGraph, Graph, Part
from ids.matmul import matmul
from ids.seeding import derive_seed

Weights = dict[str, np.ndarray]

_FLOWS_IN_CACHE, _BLOCK_FLOWS = 2**15, 2**12


def initial_weights(features: int, width: int, seed: int) -> Weights:
    """Glorot-uniform matrices and zero biases."""
    rng = np.random.default_rng(derive_seed("fn-gnn", seed))

    def glorot(inputs: int, outputs: int) -> np.ndarray:
        return rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))

    sage_x, sage_g = np.split(glorot(2 * (features + width), width), [2 * features])
    weights = {
        "gcn": glorot(features, width),
        "gcn_bias": np.zeros(width),
        "sage_x": sage_x,
        "sage_g": sage_g,
        "sage_bias": np.zeros(width),
        "head": glorot(width, 1)[:, 0],
        "head_bias": np.zeros(1),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


class FastFNGNN(nn.Module):
    gcn: Tensor  # [features, width]
    gcn_bias: Tensor  # [width]
    sage_x: Tensor  # [own x ; neighbours' mean x, width]
    sage_g: Tensor  # [own g ; neighbours' mean g, width]
    sage_bias: Tensor  # [width]
    head: Tensor  # [width]
    head_bias: Tensor  # [1]

    def __init__(self, weights: Weights, device: Device = "cpu") -> None:
        super().__init__()
        for name, array in weights.items():
            self.register_parameter(name, nn.Parameter(torch.tensor(array, device=device)))

    def weights(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def forward(self, graph: Graph) -> Tensor:
        """[nodes] logits; above zero means attack."""
        return self.per_flow(graph, self._per_group(graph))

    def per_flow(self, flows: Graph | Part, per_group: Tensor) -> Tensor:
        weights = self.sage_x, self.head.flatten()
        if isinstance(flows, FlowGraph) and self._suits_by_degree():
            nodes, totals = flows.by_degree
            per_group = torch.addmm(per_group, totals, self.sage_x.chunk(2)[1])
            return PerFlowByDegree.apply(nodes, per_group, *weights) + self.head_bias
        return _PerFlow.apply(flows, per_group, *weights) + self.head_bias

    @torch.no_grad()
    def logits(self, graph: Graph) -> np.ndarray:
        per_group = self._per_group(graph)
        return torch.cat([self.per_flow(part, per_group) for part in graph.parts()]).cpu().numpy()

    @torch.no_grad()
    def embeddings(self, graph: Graph) -> np.ndarray:
        """h, [nodes, width]"""
        return _embed(graph, self._per_group(graph), self.sage_x, self.head)[0].cpu().numpy()

    def _suits_by_degree(self) -> bool:
        gcn = self.gcn.detach()  # [features, width], as the pass's products are
        return gcn.is_cpu and narrow.fits(gcn.numpy())

    def _per_group(self, graph: Graph) -> Tensor:
        """g, and SAGEConv's terms in g: [groups, width]"""
        g = torch.addmm(self.gcn_bias, graph.propagated, self.gcn).relu_()
        for_own, for_mean = self.sage_g.chunk(2)
        terms = torch.addmm(self.sage_bias, g, for_own)
        return terms.addmm_(graph.neighbour_mean(g), for_mean) if graph.has_edges else terms


def _blocks(*by_flow: Tensor) -> Iterable[tuple[Tensor, ...]]:
    """The same rows of each, few enough for a processor's cache. A GPU takes all at once."""
    if len(by_flow[0]) <= _FLOWS_IN_CACHE or not by_flow[0].is_cpu:
        return [by_flow]
    return zip(*(tensor.split(_BLOCK_FLOWS) for tensor in by_flow), strict=True)


def _embed(graph: Graph, per_group: Tensor, sage_x: Tensor, head: Tensor) -> tuple[Tensor, Tensor]:
    """h, and w · h"""
    h, products = head.new_empty(len(graph.group), len(head)), head.new_empty(len(graph.group))
    for block, out, group, inputs in _blocks(h, products, graph.group, graph.inputs):
        torch.index_select(per_group, 0, group, out=block).add_(matmul(inputs, sage_x)).relu_()
        torch.mv(block, head, out=out)
    return h, products


class _PerFlow(torch.autograd.Function):
    """w · h: all the work that grows with flows × width.

    Autograd would allocate three arrays of that size an epoch. This one reuses h on the way back.
    """

    @staticmethod
    def forward(ctx: Any, graph: Graph, per_group: Tensor, sage_x: Tensor, head: Tensor) -> Tensor:
        h, products = _embed(graph, per_group, sage_x, head)
        ctx.graph = graph
        ctx.save_for_backward(h, head)
        return products

    @staticmethod
    def backward(ctx: Any, d_logits: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        graph, (h, head) = ctx.graph, ctx.saved_tensors
        d_head, d_sage_x = torch.zeros_like(head), h.new_zeros(graph.inputs.shape[1], len(head))
        for block, d_block, inputs in _blocks(h, d_logits, graph.inputs):
            d_head += d_block @ block
            # The gradient before the ReLU is this times `head`, which can wait for the sums.
            d_sage_x += matmul(inputs.T, block.sign_().mul_(d_block[:, None]))
        return None, graph.group_totals(h) * head, d_sage_x * head, d_head
