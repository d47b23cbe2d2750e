"""Self-supervised training of the encoder. No label is read here."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ids.adam import FusedAdam
from ids.contrastive.anomal_e import DeepGraphInfomax, EGraphSAGE
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.graph import View
from ids.contrastive.views import ViewStreams
from ids.cuda_graph import Captured
from ids.errors import Diverged
from ids.seeding import derive_seed
from ids.shelf import Shelf


@dataclass(frozen=True)
class Pretrained:
    encoder: EGraphSAGE
    losses: Tensor  # [epochs]

    def finite_losses(self) -> list[float]:
        if not self.losses.isfinite().all():
            epoch = int(self.losses.isfinite().logical_not().nonzero()[0]) + 1
            raise Diverged(f"the loss is not finite at epoch {epoch}; try a lower lr")
        return self.losses.tolist()


def initial_model(features: int, config: ContrastiveConfig, seed: int) -> DeepGraphInfomax:
    """Drawn on the CPU, so that a seed starts from the same weights on every device."""
    generator = torch.Generator().manual_seed(derive_seed(seed, "weights"))
    return DeepGraphInfomax(EGraphSAGE(features, config.width, config.depth, generator), generator)


def pretrain(
    streams: ViewStreams, config: ContrastiveConfig, seeds: Sequence[int], shelf: Shelf
) -> list[Pretrained]:
    """An encoder for each seed. Several train as one stack, which only a GPU can do."""
    like = streams.graph.features
    models = [initial_model(streams.graph.width, config, seed).to(like) for seed in seeds]
    epochs = 0 if config.control == "untrained" else config.epochs

    def views(role: str, augmentation: str, rate: int) -> Iterator[View]:
        each = [streams.stream(role, augmentation, rate, seed, epochs, shelf) for seed in seeds]
        return map(_stacked_views, *each) if len(each) > 1 else each[0]

    positives = views("positive", config.positive, config.rate)
    negatives = views("negative", config.negative, config.negative_rate or config.rate)
    losses = minimise(
        _stacked_models(models) if len(models) > 1 else models[0],
        zip(positives, negatives, strict=True),
        epochs,
        config.lr,
        keep_lowest=config.protocol == "paper",
        capture=like.is_cuda and config.has_fixed_shapes,
    )
    by_seed = losses.view(epochs, len(seeds)).T.cpu()
    return [Pretrained(model.encoder, own) for model, own in zip(models, by_seed, strict=True)]


def minimise(
    model: DeepGraphInfomax,
    views: Iterable[tuple[View, View]],
    epochs: int,
    lr: float,
    keep_lowest: bool,
    capture: bool = False,
) -> Tensor:
    """The loss of each epoch. A step never waits for a GPU, so it can be captured as a graph."""
    optimiser = FusedAdam(model.parameters(), lr)
    weights, seeds = optimiser.weights, model.discriminator.shape[:-2]
    kept = [weight.clone() for weight in weights]
    losses, lowest = weights[0].new_empty(epochs, *seeds), weights[0].new_full(seeds, torch.inf)
    better = torch.zeros_like(lowest)
    by_weight = [better.view(seeds + (1,) * (weight.ndim - len(seeds))) for weight in weights]

    def step(*tensors: Tensor) -> Tensor:
        loss, gradients = model.forward(View(*tensors[:4]), View(*tensors[4:]))
        if keep_lowest:
            better.copy_(loss < lowest)
            lowest.clamp_(max=loss)
            torch._foreach_lerp_(kept, weights, by_weight)
        optimiser.step(gradients)
        return loss

    run: Callable[..., Tensor] = Captured(step) if capture else step
    with torch.cuda.device_of(losses):
        for epoch, (positive, negative) in enumerate(views):
            losses[epoch] = run(*positive.tensors, *negative.tensors)
    if keep_lowest:
        torch._foreach_copy_(weights, kept)
    return losses


def _stacked_views(*views: View) -> View:
    return View(*map(torch.stack, zip(*(view.tensors for view in views), strict=True)))


def _stacked_models(models: Sequence[DeepGraphInfomax]) -> DeepGraphInfomax:
    """Their weights become rows of the stack's, so training it trains them."""
    stack = copy.deepcopy(models[0])
    for weight, *each in zip(*(model.parameters() for model in (stack, *models)), strict=True):
        weight.data = torch.stack([own.data for own in each])
        for own, row in zip(each, weight.data, strict=True):
            own.data = row
    return stack
