"""Self-supervised training of the encoder. No label is read here."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ids.contrastive.anomal_e import DeepGraphInfomax, EGraphSAGE
from ids.contrastive.config import ContrastiveConfig, part_named
from ids.contrastive.encoders import EdgeEncoder, Encoder
from ids.contrastive.fast.pretrain import pretrain_on_hosts
from ids.contrastive.published import ENCODER, OBJECTIVE
from ids.contrastive.views import ViewStreams
from ids.errors import InputError
from ids.parts import Part, arguments
from ids.results import finite_losses
from ids.seeding import derive_seed
from ids.shared_cache import SharedCache
from ids.weights import seeded


@dataclass(frozen=True)
class Pretrained:
    encoder: Encoder
    losses: Tensor  # [epochs]

    def finite_losses(self) -> list[float]:
        return finite_losses(self.losses.tolist())


class Untrained(NamedTuple):
    encoder: Encoder
    objective: Any  # a module around the encoder


def new_encoder(
    features: int, config: ContrastiveConfig, generator: torch.Generator | None = None
) -> Encoder:
    if config.encoder == ENCODER:
        return EGraphSAGE(features, config.width, config.depth, generator)
    module = part_named("encoder", config.encoder)
    return EdgeEncoder(module(features, **arguments(module, config)), features)


def check_encoder(features: int, config: ContrastiveConfig) -> None:
    """Raises InputError if its module breaks a rule. Many configurations share one try."""
    if config.has_encoder and config.encoder != ENCODER:
        module = part_named("encoder", config.encoder)
        _try_encoder(module, features, **arguments(module, config))


@lru_cache
def _try_encoder(module: Part, features: int, /, **given: Any) -> None:
    with seeded(0, "modules"):
        EdgeEncoder(module(features, **given), features)


def initial_model(features: int, config: ContrastiveConfig, seed: int) -> Untrained:
    """Drawn on the CPU, so that a seed starts from the same weights on every device."""
    generator = torch.Generator().manual_seed(derive_seed(seed, "weights"))
    with seeded(seed, "modules"):
        encoder = new_encoder(features, config, generator)
        if config.objective == OBJECTIVE:
            return Untrained(encoder, DeepGraphInfomax(encoder, generator))
        objective = part_named("objective", config.objective)
        model = objective(encoder, **arguments(objective, config))
    if not (isinstance(model, nn.Module) and encoder in model.modules()):
        raise InputError(f"objective {config.objective} must be a module that holds its encoder")
    return Untrained(encoder, model)


def pretrain(
    streams: ViewStreams, config: ContrastiveConfig, seeds: Sequence[int], cache: SharedCache
) -> list[Pretrained]:
    """An encoder for each seed. Only the built-in encoder and objective can take the fast path."""
    like, features = streams.graph.features, streams.graph.width
    encoders, objectives = zip(*(initial_model(features, config, s) for s in seeds), strict=True)
    models = {seed: model.to(like) for seed, model in zip(seeds, objectives, strict=True)}
    if config.takes_fast_path:
        losses = list(pretrain_on_hosts(models, streams, config, cache))
    else:
        losses = [pretrain_on_edges(model, streams, config, seed) for seed, model in models.items()]
    return [Pretrained(e.eval(), own) for e, own in zip(encoders, losses, strict=True)]


def pretrain_on_edges(
    model: nn.Module, streams: ViewStreams, config: ContrastiveConfig, seed: int
) -> Tensor:
    """The paper's training loop, with autograd. It returns the loss of each epoch."""
    optimiser = torch.optim.Adam(model.parameters(), config.lr)
    losses: list[float] = []
    kept = None
    with seeded(seed, "training", streams.graph.features.device):
        for epoch in range(config.trained_epochs):
            loss = model(*(streams.edges(*view, seed, epoch).data() for view in config.views))
            if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
                raise InputError(
                    f"objective {config.objective} must return one number, with its gradient"
                )
            if config.protocol == "paper" and loss < min(losses, default=torch.inf):
                kept = copy.deepcopy(model.state_dict())
            losses.append(loss.item())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    if kept:
        model.load_state_dict(kept)
    return torch.tensor(losses, dtype=torch.float64)
