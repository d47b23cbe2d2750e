"""Learning one task, beside whatever is replayed of the earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ids.adam import FusedAdam
from ids.continual.alpha import Epoch, alpha_policy, proportional
from ids.continual.buffer import Memory
from ids.continual.condensed import Clusters
from ids.continual.config import ReplayConfig
from ids.continual.drawing import Draws
from ids.continual.fast import FastFNGNN
from ids.continual.graph import Device, FlowGraph
from ids.continual.nodes import Nodes, disjoint_union
from ids.dataset import Dataset
from ids.errors import Diverged, InputError
from ids.seeding import derive_seed

Past = Sequence[Memory | Clusters | Dataset]


@dataclass(frozen=True)
class History:
    loss: np.ndarray  # [epochs]
    alpha: np.ndarray  # [epochs]; 1 when nothing is replayed


class Objective:
    """α · loss(new) + (1 − α) · loss(buffer), in one pass over graphs that share no edge.

    `past` holds a memory of each earlier task or, for joint training, the tasks themselves.
    Condensed memories are no part of that pass: their flows come from `draws`.
    """

    def __init__(
        self,
        task: Dataset,
        past: Past,
        config: ReplayConfig,
        device: Device,
        draws: Draws | None = None,
    ) -> None:
        joint = config.strategy == "joint"
        self.policy = proportional if joint else alpha_policy(config.policy)
        self.distillation = 0 if joint or draws else config.distillation
        self.draws = draws

        parts, columns = [], []
        for index, part in enumerate((task, *past)):
            if isinstance(part, Clusters):
                continue
            if isinstance(part, Dataset):
                nodes, labels = Nodes.of(part.training.flows), part.training.labels
                known, attack, logits = labels.known, labels.attack, np.zeros(len(nodes))
            else:
                nodes, attack, logits = part.nodes(), part.attack, part.logits
                known = np.ones(len(part), bool)
            if len(nodes):
                sides = [known & (index == 0), known & (index > 0)]
                labelled = np.stack([*sides, attack, logits], dtype=np.float32)
                parts.append(nodes)
                columns.append(np.pad(labelled, ((0, 0), (0, len(nodes) - len(attack)))))
        # Unlabelled flows and context nodes are neither new nor buffered: they have no loss.
        table = np.hstack(columns)
        new_flows, buffered_flows = np.count_nonzero(table[:2], axis=1).tolist()
        table[:2] /= [[new_flows], [max(buffered_flows, 1)]]

        condensed = [part for part in past if isinstance(part, Clusters)]
        self.sizes = (new_flows, buffered_flows + sum(map(len, condensed)), len(past))
        self.represented = buffered_flows + sum(int(part.flows.sum()) for part in condensed)
        self.graph = FlowGraph(disjoint_union(parts), config.edges, device)
        on_device = torch.tensor(table, device=device)
        self.mean_by_side, self.attack, self.stored_logits = on_device[:2], *on_device[2:]

    def __call__(self, network: FastFNGNN, progress: float) -> tuple[Tensor, Tensor | float]:
        """The loss, and the α in it."""
        logits = network(self.graph)
        by_flow = binary_cross_entropy_with_logits(logits, self.attack, reduction="none")
        new_loss, buffer_loss = self.mean_by_side @ by_flow
        if not self.sizes[1]:
            return new_loss, 1.0
        if self.draws:
            buffer_loss = self.draws.loss(network)
        if self.distillation:
            drift = self.mean_by_side[1] @ (logits - self.stored_logits).square()
            buffer_loss = buffer_loss + self.distillation * drift
        losses = new_loss.detach(), buffer_loss.detach()
        alpha = self.policy(Epoch(*self.sizes, progress, *losses, self.represented))
        return alpha * new_loss + (1 - alpha) * buffer_loss, alpha


def learn(
    network: FastFNGNN,
    task: Dataset,
    past: Past,
    config: ReplayConfig,
    device: Device,
    seed: int = 0,
) -> History:
    """Trains `network` in place, full batch, with an optimiser that starts afresh."""
    condensed = [part for part in past if isinstance(part, Clusters) and len(part)]
    stream = derive_seed("draws", seed, len(past))
    draws = Draws(condensed, network, stream, device) if condensed else None
    objective = Objective(task, past, config, device, draws)
    optimiser = FusedAdam(network.parameters(), config.lr)
    losses, alphas = torch.empty(2, config.epochs, device=device)  # read once, after the last epoch
    for epoch in range(config.epochs):
        loss, alpha = objective(network, epoch / config.epochs)
        if draws:  # their gradients are noisy, so the steps shrink to nothing in the second half
            optimiser.lr = config.lr * min(1, 2 * (1 - epoch / config.epochs))
        optimiser.descend(loss)
        losses[epoch].copy_(loss.detach())
        alphas[epoch].fill_(alpha)

    history = History(losses.cpu().numpy(), alphas.cpu().numpy())
    if not all(np.isfinite(a).all() for a in (history.loss, *network.weights().values())):
        raise Diverged(f"the loss on {task.name} is not finite at lr={config.lr}")
    if history.alpha.min() < 0 or history.alpha.max() > 1:
        raise InputError(f"α policy {config.alpha!r} must return a number between 0 and 1")
    return history
