"""What runs in a Ray worker: one Tune trial is one configuration, and each step is one seed."""

import gc
import traceback
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any

import ray
import torch
from ray import tune

from ids.results import Result
from sweeps import plugins
from sweeps.plugins import Plugin


@dataclass(frozen=True)
class Order:
    """All that a worker needs. It shares no disk with the driver."""

    trainer: str
    plugins: tuple[Plugin, ...]
    data: ray.ObjectRef
    config: Any
    seeds: tuple[int, ...]
    gpu_share: float
    keep_model: bool = False

    def __deepcopy__(self, memo: dict) -> "Order":
        return self  # Tune copies a trial's config several times

    def __repr__(self) -> str:
        return "order"  # Tune names folders after its configs


@dataclass(frozen=True)
class Outcome:
    result: Result = field(repr=False)
    device: str
    crashed: bool = False  # by an exception, which another run may not meet
    out_of_memory: bool = False


class SeedRunner(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": config["order"].gpu_share}])

    def setup(self, config: dict[str, Any]) -> None:
        torch.set_num_threads(1)  # sums then run in one order, whatever the machine
        self.reset_config(config)
        gc.freeze()  # or every collection walks the libraries' million objects

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._order: Order = new_config["order"]
        self._seeds = list(self._order.seeds)
        return True

    def step(self) -> dict[str, Any]:
        outcome = _run(self._order, self._seeds.pop(0))
        if not self._seeds or outcome.out_of_memory:
            torch.cuda.empty_cache()  # the card's other trials may need it
        return {"outcome": outcome, "done": not self._seeds or outcome.out_of_memory}


# The same object for the same data, so that the trainers' own caches recognise it.
_fetch = lru_cache(maxsize=4)(ray.get)


def _run(order: Order, seed: int) -> Outcome:
    device = "cuda" if order.gpu_share and torch.cuda.is_available() else "cpu"
    data = _fetch(order.data)
    try:  # an exception would cost the warm worker, and Tune would retry it in vain
        for plugin in order.plugins:
            plugins.load(plugin)
        train = resolve_name(order.trainer)
        (result,) = train(data, order.config, [seed], device, keep_model=order.keep_model)
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__}: {error} (in {where.name}, line {where.lineno})"
        crash = Outcome(Result(seed, failure=" ".join(reason.split())), device, crashed=True)
        return replace(crash, out_of_memory=isinstance(error, torch.OutOfMemoryError))
    return Outcome(result, device)
