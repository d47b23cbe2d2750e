"""Self-supervised training of the encoder. No label is read here."""

from collections.abc import Iterator

import torch

from ids.adam import FusedAdam
from ids.contrastive.anomal_e import DeepGraphInfomax, EGraphSAGE
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.graph import View
from ids.contrastive.views import ViewStreams
from ids.errors import Diverged
from ids.seeding import derive_seed


def initial_model(features: int, config: ContrastiveConfig, seed: int) -> DeepGraphInfomax:
    """Drawn on the CPU, so that a seed starts from the same weights on every device."""
    generator = torch.Generator().manual_seed(derive_seed(seed, "weights"))
    return DeepGraphInfomax(EGraphSAGE(features, config.width, config.depth, generator), generator)


def pretrain(
    streams: ViewStreams, config: ContrastiveConfig, seed: int
) -> tuple[EGraphSAGE, list[float]]:
    """The trained encoder, and the loss of each epoch."""
    model = initial_model(streams.graph.width, config, seed).to(streams.graph.features)
    epochs = 0 if config.control == "untrained" else config.epochs
    negative_rate = config.negative_rate or config.rate
    views = zip(
        streams.stream("positive", config.positive, config.rate, seed, epochs),
        streams.stream("negative", config.negative, negative_rate, seed, epochs),
        strict=True,
    )
    losses = minimise(model, views, epochs, config.lr, keep_lowest=config.protocol == "paper")
    if not losses.isfinite().all():
        epoch = int(losses.isfinite().logical_not().nonzero()[0]) + 1
        raise Diverged(f"the loss is not finite at epoch {epoch}; try a lower lr")
    return model.encoder, losses.tolist()


def minimise(
    model: DeepGraphInfomax,
    views: Iterator[tuple[View, View]],
    epochs: int,
    lr: float,
    keep_lowest: bool,
) -> torch.Tensor:
    optimiser = FusedAdam(model.parameters(), lr)
    weights = [weight.detach() for weight in optimiser.weights]
    kept = [weight.clone() for weight in weights]
    losses, lowest = weights[0].new_empty(epochs), weights[0].new_full((), torch.inf)
    for epoch, (positive, negative) in enumerate(views):
        loss, gradients = model(positive, negative)
        losses[epoch] = loss
        if keep_lowest:  # without an `if` on the loss, which would wait for a GPU
            torch._foreach_lerp_(kept, weights, [(loss < lowest).to(loss)] * len(weights))
            lowest = lowest.minimum(loss)
        optimiser.step(gradients)
    if keep_lowest:
        torch._foreach_copy_(weights, kept)
    return losses
