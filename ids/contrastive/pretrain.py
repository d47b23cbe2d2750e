"""Self-supervised training of the encoder. No label is read here."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ids.contrastive.anomal_e import DeepGraphInfomax, EGraphSAGE
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.fast.pretrain import pretrain_on_hosts
from ids.contrastive.views import ViewStreams
from ids.errors import Diverged
from ids.seeding import derive_seed
from ids.shared_cache import SharedCache


@dataclass(frozen=True)
class Pretrained:
    encoder: EGraphSAGE
    losses: Tensor  # [epochs]

    def finite_losses(self) -> list[float]:
        if not self.losses.isfinite().all():
            epoch = int(self.losses.isfinite().logical_not().nonzero()[0]) + 1
            raise Diverged(f"the loss is not finite at epoch {epoch}; try a lower lr")
        return self.losses.tolist()


def initial_model(
    features: int,
    config: ContrastiveConfig,
    seed: int,
    objective: type[DeepGraphInfomax] = DeepGraphInfomax,
) -> DeepGraphInfomax:
    """Drawn on the CPU, so that a seed starts from the same weights on every device."""
    generator = torch.Generator().manual_seed(derive_seed(seed, "weights"))
    return objective(EGraphSAGE(features, config.width, config.depth, generator), generator)


def pretrain(
    streams: ViewStreams,
    config: ContrastiveConfig,
    seeds: Sequence[int],
    cache: SharedCache,
    objective: type[DeepGraphInfomax] = DeepGraphInfomax,
) -> list[Pretrained]:
    """An encoder for each seed. Only the built-in objective can take the fast path."""
    like, features = streams.graph.features, streams.graph.width
    models = {seed: initial_model(features, config, seed, objective).to(like) for seed in seeds}
    if objective is DeepGraphInfomax:
        losses = list(pretrain_on_hosts(models, streams, config, cache))
    else:
        losses = [pretrain_on_edges(model, streams, config, seed) for seed, model in models.items()]
    return [Pretrained(m.encoder, own) for m, own in zip(models.values(), losses, strict=True)]


def pretrain_on_edges(
    model: DeepGraphInfomax, streams: ViewStreams, config: ContrastiveConfig, seed: int
) -> Tensor:
    """The paper's training loop, with autograd. It returns the loss of each epoch."""
    optimiser = torch.optim.Adam(model.parameters(), config.lr)
    losses: list[float] = []
    kept = None
    for epoch in range(config.trained_epochs):
        positive, negative = (streams.edges(*view, seed, epoch).data() for view in config.views)
        loss = model(positive, negative)
        if config.protocol == "paper" and loss < min(losses, default=torch.inf):
            kept = copy.deepcopy(model.state_dict())
        losses.append(loss.item())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    if kept:
        model.load_state_dict(kept)
    return torch.tensor(losses, dtype=torch.float64)
