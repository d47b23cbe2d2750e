"""How long a seed takes, extrapolated from short runs."""

import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Any

from ids import training
from ids.devices import one_thread
from ids.settings import Settings
from ids.shared_cache import LocalCache

_FEW_EPOCHS = 2
_CLEAR_SECONDS = 1  # a difference that noise does not explain
_SLOW_SECONDS = 10
_seeds = count()  # a new one each time, or the trainer's caches would answer


@dataclass(frozen=True)
class Pace:
    """The seconds of one seed."""

    epochs: float  # the part that grows with their number
    rest: float

    @property
    def seconds(self) -> float:
        return self.epochs + self.rest


def epochs_of(config: Settings) -> int:
    """0 if the configuration has no such setting, or does not read it."""
    return config.described().get("epochs") or 0


def shortened(config: Any, epochs: int) -> Settings:
    return replace(config, epochs=epochs) if epochs_of(config) > epochs else config


def pace_of(
    data: Any, config: Settings, device: str, seeds: int = 1, shared_bytes: int = 0
) -> Pace:
    """On one thread. As many of a trial's `seeds` train together as would in a sweep.

    With `shared_bytes`, it is the pace of a trial that finds its shared work in a cache so large.
    """
    together, epochs = min(seeds, training.seeds_at_once(data, config, device)), epochs_of(config)

    def timed(most_epochs: int) -> float:
        short, own = shortened(config, most_epochs), list(islice(_seeds, together))
        train = partial(training.train, data, short, own, device)
        if shared_bytes:  # as large a share of a short run's work fits as of the whole run's
            cache = LocalCache(shared_bytes, seeds)
            cache.bytes_per_seed = cache.bytes_per_seed * most_epochs // max(epochs, most_epochs)
            train = partial(train, cache)
            train()
        started = time.perf_counter()
        train()
        return time.perf_counter() - started

    with one_thread():
        timed(1)  # compiles kernels, and builds the graph
        start = timed(_FEW_EPOCHS)
        if epochs <= _FEW_EPOCHS:
            return Pace(0, start / together)
        more = min(epochs, _FEW_EPOCHS * (2 if start > _SLOW_SECONDS else 11))
        while (longer := timed(more) - start) < max(_CLEAR_SECONDS, start / 4) and more < epochs:
            more = min(epochs, 10 * more)
    an_epoch = max(longer, 0) / (more - _FEW_EPOCHS)
    return Pace(an_epoch * epochs / together, (start - an_epoch * _FEW_EPOCHS) / together)
