"""What runs in a Ray worker: one Tune trial is one configuration, and each step is one seed."""

import gc
import os
import socket
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pkgutil import resolve_name
from typing import Any

import ray
import torch
from ray import tune

from ids.results import Result
from sweeps import plugins
from sweeps.fingerprint import code_version
from sweeps.plugins import Plugin
from sweeps.resources import Share
from sweeps.shelf import SharedShelf


@dataclass(frozen=True)
class Order:
    """All that a worker needs. It shares no disk with the driver."""

    trainer: str
    plugins: tuple[Plugin, ...]
    code: str
    data: ray.ObjectRef
    config: Any
    seeds: tuple[int, ...]
    share: Share
    shelf: SharedShelf
    keep_model: bool = False

    def __deepcopy__(self, memo: dict) -> "Order":
        return self  # Tune copies a trial's config several times


@dataclass(frozen=True)
class Outcome:
    result: Result = field(repr=False)
    device: str
    crashed: bool = False  # by an exception, which another run may not meet
    out_of_memory: bool = False
    other_code: bool = False  # `ids` was edited after the sweep began, or a node has its own
    worker: str = field(default_factory=lambda: f"{socket.gethostname()}:{os.getpid()}")


class SeedRunner(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        share: Share = config["order"].share
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": share.gpu, "memory": share.memory}])

    def setup(self, config: dict[str, Any]) -> None:
        torch.set_num_threads(1)  # sums then run in one order, whatever the machine
        self.reset_config(config)
        _trainer(self._order.trainer, self._order.plugins)
        gc.freeze()  # or every collection walks the libraries' million objects

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._order: Order = new_config["order"]
        self._seeds = list(self._order.seeds)
        self._ready: list[Outcome] = []  # of seeds that a GPU trained together
        return True

    def step(self) -> dict[str, Any]:
        self._ready = self._ready or _run(self._order, self._seeds)
        outcome = self._ready.pop(0)
        self._seeds.remove(outcome.result.seed)
        done = not self._seeds or outcome.out_of_memory
        if done and outcome.device == "cuda":  # the card's other trials may need the memory
            gc.collect()
            torch.cuda.empty_cache()
        return {"outcome": outcome, "done": done}

    def get_auto_filled_metrics(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}  # Tune would send the whole order back with every result


# The same object for the same data, so that the trainers' own caches recognise it.
_fetch = lru_cache(maxsize=4)(ray.get)


@cache
def _trainer(name: str, loaded: tuple[Plugin, ...]) -> tuple[Callable[..., list[Result]], str]:
    """The trainer, and the version of the code as it was just imported."""
    for plugin in loaded:
        plugins.load(plugin)
    return resolve_name(name), code_version(plugin.source for plugin in loaded)


def _run(order: Order, seeds: list[int]) -> list[Outcome]:
    """The first of `seeds`, or the first few."""
    device = "cuda" if order.share.gpu and torch.cuda.is_available() else "cpu"
    train, code = _trainer(order.trainer, order.plugins)
    if code != order.code:
        return [Outcome(Result(seeds[0]), device, other_code=True)]
    data: Any = _fetch(order.data)
    seeds = seeds[: data.seeds_at_once(order.config) if device == "cuda" else 1]
    try:  # an exception would cost the warm worker, and a retry would meet it again
        results = train(
            data, order.config, seeds, device, keep_model=order.keep_model, shelf=order.shelf
        )
    except Exception as error:
        full = isinstance(error, torch.OutOfMemoryError) or any(
            sign in str(error) for sign in ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
        )
        if isinstance(error, torch.AcceleratorError) and not full:
            raise  # this process cannot use the card again
        if len(seeds) > 1 and not full:  # the seed to blame is found by running each alone
            return _run(order, seeds[:1])
        where = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__}: {error} (in {where.name}, line {where.lineno})"
        crash = Result(seeds[0], failure=" ".join(reason.split()))
        return [Outcome(crash, device, crashed=True, out_of_memory=full)]
    return [Outcome(result, device) for result in results]
