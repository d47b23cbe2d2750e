"""Training GraphIDS on benign flows, and scoring with it."""

import copy
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout

from ids.contrastive.graph import view_of
from ids.dataset import Training
from ids.devices import on_device
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.graphids.attention import narrow_heads
from ids.graphids.config import GraphIDSConfig
from ids.graphids.network import GraphIDSNetwork
from ids.graphids.windows import Windows
from ids.method import Context, Method
from ids.results import Curve, finite_losses, thinned
from ids.scorer import Scorer
from ids.storage import Stored
from ids.weights import seeded, stored_weights, with_weights

MASKED_LINKS = 0.15
ENCODER_DECAY, TRANSFORMER_DECAY = 0.6, 0.03
_CHECKPOINTS = 4  # after all the epochs, after half of them, a quarter and an eighth


@dataclass(frozen=True)
class GraphIDSScorer(Scorer):
    """Its variants are checkpoints: the authors also stop where validation flows say so."""

    checkpoints: dict[int, GraphIDSNetwork]  # by epoch, in float64
    window: int
    losses: list[float] = field(default_factory=list)

    @torch.no_grad()
    def score(self, flows: Flows) -> Scores:
        means, pairs = self._graph(flows)
        windows = Windows.of(flows, means.cpu().numpy(), self.window)
        errors = np.empty((len(self.checkpoints), len(windows.pair)), np.float32)
        for rows in windows.batches():
            ends = pairs[:, on_device(windows.pair[rows], pairs.device)]
            counts = on_device(windows.counts[rows], pairs.device).to(means.dtype)
            for own, network in zip(errors, self.checkpoints.values(), strict=True):
                own[rows] = network.errors(network.embed(means, ends), None, counts).cpu().numpy()
        return Scores(errors.astype(np.float64), windows.of_pair[flows.flow_pair])

    @torch.no_grad()
    def embeddings(self, flows: Flows) -> np.ndarray:
        return self._last.embed(*self._graph(flows)).float().cpu().numpy()[flows.flow_pair]

    def variant(self, index: int) -> "GraphIDSScorer":
        return replace(self, checkpoints=dict([list(self.checkpoints.items())[index]]))

    def curves(self) -> dict[str, Curve]:
        return {"loss": thinned(self.losses)}

    def details(self) -> dict[str, object]:
        return {"epoch": max(self.checkpoints)}

    def stored(self) -> Stored:
        return Stored(self.details(), stored_weights(self._last).arrays)

    @property
    def _last(self) -> GraphIDSNetwork:
        return self.checkpoints[max(self.checkpoints)]

    def _graph(self, flows: Flows) -> tuple[Tensor, Tensor]:
        """In float32 a host's rounding would depend on the other hosts."""
        device = self._last.low.device
        return view_of(flows, device, torch.float64).means, on_device(flows.pairs, device)


class GraphIDS(Method):
    settings = GraphIDSConfig

    def fit(
        self, training: Training, config: GraphIDSConfig, seed: int, context: Context
    ) -> Scorer:
        flows = training.flows.apart([np.flatnonzero(training.labels.benign)])
        device = torch.device(context.device)
        with seeded(seed, "weights"):
            network = GraphIDSNetwork(flows.features.shape[1], config.width)
        low, high = torch.from_numpy(flows.features).aminmax(dim=0)
        network.low, network.span = low, (high - low).where(high > low, 1)
        optimiser = new_optimiser(network.to(device), config)
        means = view_of(flows, device, torch.float32).means  # which no weight changes
        ends = on_device(flows.pairs[:, flows.flow_pair], device)
        kept = {max(config.epochs >> halvings, 1) for halvings in range(_CHECKPOINTS)}
        checkpoints, losses = {}, []
        with seeded(seed, "training", device):
            for epoch in range(1, config.epochs + 1):
                losses.append(train_epoch(network, optimiser, means, ends, config))
                if epoch in kept:
                    checkpoints[epoch] = copy.deepcopy(network).double()
        return GraphIDSScorer(checkpoints, config.window, finite_losses(losses))

    def restore(self, stored: Stored, config: GraphIDSConfig) -> Scorer:
        with torch.device("meta"):
            network = GraphIDSNetwork(len(stored.arrays["low"]), config.width)
        return GraphIDSScorer({stored.meta["epoch"]: with_weights(network, stored)}, config.window)


def new_optimiser(network: GraphIDSNetwork, config: GraphIDSConfig) -> torch.optim.Optimizer:
    others = [w for name, w in network.named_parameters() if not name.startswith("encoder.")]
    groups = [
        {"params": list(network.encoder.parameters()), "weight_decay": ENCODER_DECAY},
        {"params": others, "weight_decay": TRANSFORMER_DECAY},
    ]
    return torch.optim.AdamW(groups, config.lr, fused=True)


def train_epoch(
    network: GraphIDSNetwork,
    optimiser: torch.optim.Optimizer,
    means: Tensor,
    ends: Tensor,
    config: GraphIDSConfig,
) -> float:
    """Returns the mean loss. The flows that fill no window wait for another epoch."""
    flows, device = ends.shape[1], ends.device
    size = min(config.window, flows)
    windows = torch.randperm(flows, device=device)[: flows // size * size].view(-1, size)
    losses, weights = [], list(network.parameters())
    for batch in windows.split(max(config.batch // size, 1)):
        z = dropout(network.embed(means, ends[:, batch]), config.dropout)
        masked = (torch.rand(size, size, device=device) < MASKED_LINKS).fill_diagonal_(False)
        with narrow_heads(network, z):
            loss = network.errors(z, masked).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1, foreach=True)
        optimiser.step()
        losses.append(loss.detach())
    return float(torch.stack(losses).mean())
