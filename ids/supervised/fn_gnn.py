"""FN-GNN on one dataset. It is the replay method's network, with a logit for each attack class."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ids.adam import FusedAdam
from ids.continual.fast import FastFNGNN, initial_weights
from ids.continual.graph import FlowGraph, Graph, Part, graph_of
from ids.continual.nodes import Nodes
from ids.contrastive.draws import Noise
from ids.contrastive.graph import HostGraph
from ids.contrastive.views import ViewStreams
from ids.dataset import Dataset, Training
from ids.devices import on_device
from ids.flows.encoded import Flows
from ids.method import Context
from ids.results import finite_losses
from ids.scorer import Scorer
from ids.seeding import derive_seed
from ids.storage import Stored
from ids.supervised.config import FNGNNConfig
from ids.supervised.method import Supervised
from ids.supervised.network import NetworkScorer, cross_entropy
from ids.supervised.targets import UNKNOWN, Targets


class FlowClassifier(FastFNGNN):
    """`head` is [width, attack classes]. Each logit is against benign, whose own is zero."""

    @classmethod
    def initial(
        cls, features: int, width: int, classes: int, seed: int, device: str
    ) -> "FlowClassifier":
        heads = [initial_weights(1, width, derive_seed(seed, i))["head"] for i in range(1, classes)]
        head = {"head": np.column_stack(heads), "head_bias": np.zeros(len(heads), np.float32)}
        return cls(initial_weights(features, width, seed) | head, device)

    def per_flow(self, flows: Graph | Part, per_group: Tensor) -> Tensor:
        """[flows, classes]"""
        if self.head.shape[1] == 1:  # the replay method's own pass, which allocates far less
            return pad(super().per_flow(flows, per_group)[:, None], (1, 0))
        return pad(torch.addmm(self.head_bias, self._h(flows, per_group), self.head), (1, 0))

    def hidden(self, graph: Graph) -> Tensor:
        """h, [flows, width]"""
        return self._h(graph, self._per_group(graph))

    def _h(self, flows: Graph | Part, per_group: Tensor) -> Tensor:
        return per_group.index_select(0, flows.group).addmm_(flows.inputs, self.sage_x).relu_()


class FNGNNScorer(NetworkScorer):
    def logits(self, flows: Flows) -> tuple[np.ndarray, np.ndarray]:
        return self.network.logits(self._graph(flows)).astype(np.float64), np.arange(len(flows))

    @torch.no_grad()
    def embeddings(self, flows: Flows) -> np.ndarray:
        return self.network.hidden(self._graph(flows)).cpu().numpy()

    def _graph(self, flows: Flows) -> FlowGraph:
        return graph_of(flows, self.config.edges, self.network.head.device)


class SupervisedFNGNN(Supervised):
    settings = FNGNNConfig

    def fit(self, training: Training, config: FNGNNConfig, seed: int, context: Context) -> Scorer:
        targets, device = Targets.of(training.labels, config, seed), context.device
        sizes = training.space.width, config.width, targets.classes
        network = FlowClassifier.initial(*sizes, seed, device)
        optimiser, losses = FusedAdam(network.parameters(), config.lr), []
        for graph, weights in _epochs(training.flows, targets, config, seed, device):
            optimiser.descend(loss := cross_entropy(network(graph), weights))
            losses.append(loss.detach())
        curve = finite_losses(torch.stack(losses).tolist())
        return FNGNNScorer(network, config, targets.names, curve)

    def restore(self, stored: Stored, config: FNGNNConfig) -> Scorer:
        return FNGNNScorer(FlowClassifier(stored.arrays), config, tuple(stored.meta["classes"]))

    def trial_bytes(self, data: Dataset, config: FNGNNConfig) -> int:
        return 4 * len(data.training.flows) * (6 * data.space.width + 10 * config.width)


def _epochs(
    flows: Flows, targets: Targets, config: FNGNNConfig, seed: int, device: str
) -> Iterator[tuple[FlowGraph, Tensor]]:
    """Each epoch's graph, and its nodes' weights in the loss.

    A view's edges are its flows. A label goes wherever its flow's features go, and noise has none.
    """
    known = np.flatnonzero(targets.codes != UNKNOWN)
    weights = np.zeros((len(flows) + 1, targets.classes), np.float32)
    weights[known, targets.codes[known]] = targets.class_weights[targets.codes[known]]
    if config.augmentation == "identity":
        whole = graph_of(flows, config.edges, device), torch.tensor(weights[:-1], device=device)
        yield from repeat(whole, config.epochs)
        return
    cpu, rows = torch.device("cpu"), np.arange(len(flows), dtype=np.int32)
    arrays = flows.source, flows.destination, flows.features, rows
    one_way = HostGraph.of(len(flows.hosts), *(on_device(array, cpu) for array in arrays))
    streams = ViewStreams(one_way, Noise(), flows.digest)
    for epoch in range(config.epochs):
        view = streams.edges("positive", config.augmentation, config.rate, seed, epoch)
        columns = (each.numpy() for each in (view.edge_features, view.source, view.destination))
        nodes = Nodes(*columns, np.ones(view.edges, np.float32))  # type: ignore[call-arg]
        own = weights[view.edge_row.numpy().clip(max=len(flows))]
        yield FlowGraph(nodes, config.edges, device), torch.tensor(own, device=device)
