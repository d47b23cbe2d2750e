"""One configuration of any method, from prepared data to a result for each seed."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ids.errors import Diverged
from ids.flows.table import FlowTable
from ids.method import Context, method_named
from ids.results import Result
from ids.settings import Settings
from ids.shared_cache import SharedCache, own_cache


class Splits(tuple[Any, ...]):
    """The data of each of several splits. Seed s runs on split s, counting round."""


def prepare(tables: Sequence[FlowTable], config: Settings) -> Any:
    """The data for every configuration that has the same `data_settings()`."""
    method = method_named(config.method)
    each = Splits(method.prepare(tables, config, repeat) for repeat in range(config.splits))
    return each if len(each) > 1 else each[0]


def split_for(data: Any, seed: int = 0) -> Any:
    return data[seed % len(data)] if isinstance(data, Splits) else data


def seeds_at_once(data: Any, config: Settings, device: str) -> int:
    if isinstance(data, Splits):
        return 1
    return method_named(config.method).seeds_at_once(data, config, device)


def train(
    data: Any,
    config: Settings,
    seeds: Iterable[int],
    device: str = "cpu",
    cache: SharedCache | None = None,
) -> list[Result]:
    """Fits, evaluates and times each seed. One that diverges becomes a result that says so."""
    method, waiting, results = method_named(config.method), list(seeds), []
    method.check(split_for(data), config)
    context = Context(device, cache or own_cache(split_for(data)))
    together = seeds_at_once(data, config, device)
    for first in range(0, len(waiting), together):
        group, started = waiting[first : first + together], time.perf_counter()
        split = split_for(data, group[0])
        fits = method.fit_together(split.training, config, group, context)
        shared = (time.perf_counter() - started) / len(group)
        for seed, fit in zip(group, fits, strict=True):
            started = time.perf_counter() - shared
            try:
                result = method.evaluate(fit(), split, config, seed)
            except Diverged as error:
                result = Result(seed, failure=f"diverged: {error}")
            results.append(replace(result, seconds=time.perf_counter() - started, device=device))
    return results
