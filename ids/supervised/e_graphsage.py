"""Supervised E-GraphSAGE (Lo et al., 2022): a linear classifier on each flow's [h_u ; h_v].

Flows between the same two hosts get the same logits, so training needs only each pair's count of
each class. `forward` is the paper's model, edge by edge; the rest is that exact shortcut.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from ids.adam import FusedAdam
from ids.contrastive.anomal_e import EGraphSAGEConv, host_embeddings
from ids.contrastive.cost import trial_bytes
from ids.contrastive.draws import Noise
from ids.contrastive.fast.arrays import as_tensor, ignoring_overflow, native
from ids.contrastive.fast.blocks import blocks
from ids.contrastive.fast.encoder import backward, embed_hosts, forward, last_h, weights_of
from ids.contrastive.graph import View, view_of
from ids.contrastive.views import streams_of
from ids.dataset import Dataset, Training
from ids.devices import on_device
from ids.flows.encoded import Flows
from ids.method import Context
from ids.results import finite_losses
from ids.scorer import Scorer
from ids.storage import Stored
from ids.supervised.config import EGraphSAGEConfig
from ids.supervised.method import Supervised
from ids.supervised.network import NetworkScorer, cross_entropy
from ids.supervised.targets import UNKNOWN, Targets
from ids.weights import seeded, with_weights

if TYPE_CHECKING:
    from torch_geometric.data import Data


class EdgeClassifier(nn.Module):
    def __init__(self, features: int, width: int, depth: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EGraphSAGEConv(features, width, i == 0) for i in range(depth))
        self.head = nn.Linear(2 * width, classes)

    def forward(self, graph: "Data", flows: Tensor) -> Tensor:
        """[flows, classes] logits, for `flows` given as [2, flows] sources and destinations."""
        h = host_embeddings(self.layers, graph)
        return self.head(torch.cat([h[flows[0]], h[flows[1]]], 1))

    def of_pairs(self, h: Tensor, pairs: Tensor) -> Tensor:
        """The same logits from h, in its type, without a row as wide as h for each pair."""
        of_source, of_destination = self.head.weight.to(h.dtype).T.chunk(2)
        first, second = h @ of_source, h @ of_destination + self.head.bias
        return first.index_select(0, pairs[0]) + second.index_select(0, pairs[1])

    @ignoring_overflow
    def loss_and_gradients(
        self, view: View, pairs: Tensor, weights: Tensor
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """What `forward` and autograd give, in the order of `parameters()`."""
        passes = forward(weights_of(self.layers, view.means.dtype), view)
        h = last_h(passes).requires_grad_()
        loss = cross_entropy(self.of_pairs(h, pairs), weights)
        d_h, *d_head = torch.autograd.grad(loss, [h, *self.head.parameters()])
        d_layers = backward(passes, blocks(native(d_h.mul_(h.detach().sign()))))
        return loss.detach(), [*map(as_tensor, d_layers), *d_head]


def pair_weights(flows: Flows, targets: Targets) -> np.ndarray:
    """[pairs, classes]: the share of the loss of each pair's flows of each class."""
    known, shape = targets.codes != UNKNOWN, (flows.pairs.shape[1], targets.classes)
    cells = np.ravel_multi_index((flows.flow_pair[known], targets.codes[known]), shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape) * targets.class_weights


class EGraphSAGEScorer(NetworkScorer):
    @torch.no_grad()
    def logits(self, flows: Flows) -> tuple[np.ndarray, np.ndarray]:
        h = self._hosts(flows)
        logits = self.network.of_pairs(h, on_device(flows.pairs, h.device))
        return logits.float().cpu().numpy().astype(np.float64), flows.flow_pair

    @torch.no_grad()
    def embeddings(self, flows: Flows) -> np.ndarray:
        h = self._hosts(flows).float().cpu().numpy()
        return h[flows.pairs.T[flows.flow_pair]].reshape(len(flows), -1)

    def _hosts(self, flows: Flows) -> Tensor:
        # In float32 a host's rounding would depend on the other hosts.
        view = view_of(flows, self.network.head.bias.device, torch.float64)
        return embed_hosts(self.network.layers, view)


class SupervisedEGraphSAGE(Supervised):
    settings = EGraphSAGEConfig

    def fit(
        self, training: Training, config: EGraphSAGEConfig, seed: int, context: Context
    ) -> Scorer:
        """The hosts are embedded from each epoch's view, and the real flows are classified."""
        flows, device = training.flows, torch.device(context.device)
        targets = Targets.of(training.labels, config, seed)
        with seeded(seed, "weights"):
            sizes = flows.features.shape[1], config.width, config.depth, targets.classes
            network = EdgeClassifier(*sizes).to(device)
        pairs = on_device(flows.pairs, device)
        weights = on_device(pair_weights(flows, targets).astype(np.float32), device)
        views = streams_of(flows, Noise(), device).stream(
            "positive", config.augmentation, config.rate, seed, config.epochs, context.cache
        )
        optimiser, losses = FusedAdam(network.parameters(), config.lr), []
        for view in views:
            loss, gradients = network.loss_and_gradients(view, pairs, weights)
            optimiser.step(gradients)
            losses.append(loss)
        curve = finite_losses(torch.stack(losses).tolist())
        return EGraphSAGEScorer(network, config, targets.names, curve)

    def restore(self, stored: Stored, config: EGraphSAGEConfig) -> Scorer:
        features, classes = (len(stored.arrays[k]) for k in ("layers.0.edge_weight", "head.bias"))
        with torch.device("meta"):
            network = EdgeClassifier(features, config.width, config.depth, classes)
        return EGraphSAGEScorer(
            with_weights(network, stored), config, tuple(stored.meta["classes"])
        )

    def trial_bytes(self, data: Dataset, config: EGraphSAGEConfig) -> int:
        return trial_bytes(*data.training.flows.shape, config.width, config.depth)
