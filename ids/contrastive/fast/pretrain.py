"""Adam on the shortcut's gradients. On a GPU, several seeds train as one stack."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ids.contrastive.anomal_e import DeepGraphInfomax
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.fast.adam import ArrayAdam
from ids.contrastive.fast.arrays import Array, as_tensor, native
from ids.contrastive.fast.infomax import loss_and_gradients
from ids.contrastive.graph import View
from ids.contrastive.views import ViewStreams
from ids.cuda_graph import Captured
from ids.devices import one_blas_thread
from ids.shared_cache import SharedCache


def pretrain_on_hosts(
    models: dict[int, DeepGraphInfomax],
    streams: ViewStreams,
    config: ContrastiveConfig,
    cache: SharedCache,
) -> Tensor:
    """Trains each seed's model in place, and returns the losses, [seeds, epochs]."""
    epochs, each = config.trained_epochs, list(models.values())

    def views(role: str, augmentation: str, rate: int) -> Iterator[View]:
        own = [streams.stream(role, augmentation, rate, seed, epochs, cache) for seed in models]
        return map(_stacked_views, *own) if len(own) > 1 else own[0]

    losses = minimise(
        _stacked_models(each) if len(each) > 1 else each[0],
        zip(*(views(*view) for view in config.views), strict=True),
        epochs,
        config.lr,
        keep_lowest=config.protocol == "paper",
        capture=streams.graph.features.is_cuda and config.has_fixed_shapes,
    )
    return losses.view(epochs, len(each)).T.cpu()


def minimise(
    model: DeepGraphInfomax,
    views: Iterable[tuple[View, ...]],
    epochs: int,
    lr: float,
    keep_lowest: bool,
    capture: bool = False,
) -> Tensor:
    """The loss of each epoch. A step never waits for a GPU, so it can be captured as a graph."""
    optimiser = ArrayAdam(model.parameters(), lr)
    weights, seeds = [*map(as_tensor, optimiser.weights)], model.discriminator.shape[:-2]
    kept = [weight.clone() for weight in weights]
    losses, lowest = weights[0].new_empty(epochs, *seeds), weights[0].new_full(seeds, torch.inf)
    better = torch.zeros_like(lowest)
    by_weight = [better.view(seeds + (1,) * (weight.ndim - len(seeds))) for weight in weights]

    def step(*tensors: Tensor) -> Array:
        both = View(*tensors[:4]), View(*tensors[4:])
        loss, gradients = loss_and_gradients(optimiser.weights, *both)
        if keep_lowest:
            loss = torch.as_tensor(loss, dtype=lowest.dtype)
            better.copy_(loss < lowest)
            lowest.clamp_(max=loss)
            for old, new, share in zip(kept, weights, by_weight, strict=True):
                old.lerp_(new, share)
        optimiser.step(gradients)
        return loss

    run: Callable[..., Array] = Captured(step) if capture else step
    by_epoch = native(losses)
    with torch.cuda.device_of(losses), one_blas_thread(), np.errstate(over="ignore"):
        for epoch, (positive, negative) in enumerate(views):
            by_epoch[epoch] = run(*positive.tensors, *negative.tensors)
    if keep_lowest:
        for weight, best in zip(weights, kept, strict=True):
            weight.copy_(best)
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
