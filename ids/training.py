"""One configuration of any method, from prepared data to a result for each seed."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ids.errors import Diverged, InputError
from ids.flows.table import FlowTable
from ids.method import Context, method_of
from ids.results import Result
from ids.settings import Settings
from ids.shared_cache import SharedCache, own_cache


class Splits(tuple[Any, ...]):
    """The data of each of several splits. Seed s runs on split s, counting round."""


def data_settings(config: Settings) -> dict[str, Any]:
    """All that preparing the data depends on. Methods that prepare it alike share it."""
    preparing = type(method_of(config)).prepare
    return config.data_settings() | {"method": f"{preparing.__module__}:{preparing.__qualname__}"}


def prepare(tables: Sequence[FlowTable], config: Settings) -> Any:
    """The data for every configuration that has the same `data_settings`."""
    if config.in_sequence and config.left_out:
        raise InputError("left_out is for one dataset: to learn new classes in turn, use cut=class")
    method = method_of(config)
    each = Splits(method.prepare(tables, config, repeat) for repeat in range(config.splits))
    return each if len(each) > 1 else each[0]


def split_for(data: Any, seed: int = 0) -> Any:
    return data[seed % len(data)] if isinstance(data, Splits) else data


def seeds_at_once(data: Any, config: Settings, device: str) -> int:
    if isinstance(data, Splits):
        return 1
    return method_of(config).seeds_at_once(data, config, device)


def train(
    data: Any,
    config: Settings,
    seeds: Iterable[int],
    device: str = "cpu",
    cache: SharedCache | None = None,
) -> list[Result]:
    """Fits, evaluates and times each seed. One that diverges becomes a result that says so."""
    method, waiting, results = method_of(config), list(seeds), []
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
                scorer = fit()
                reduced = split.trainings_left_out() if _can_know_classes(config) else ()
                unaware = [method.fit(each, config, seed, context) for each in reduced]
                result = method.evaluate(scorer, split, config, seed, unaware)
            except Diverged as error:
                result = Result(seed, failure=f"diverged: {error}")
            results.append(replace(result, seconds=time.perf_counter() - started, device=device))
    return results


def _can_know_classes(config: Settings) -> bool:
    return bool(config.left_out) and config.learns_attacks
