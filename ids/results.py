"""What a trainer returns for each seed."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ids.errors import Diverged
from ids.storage import Stored

CURVE_POINTS = 100

Curve = list[tuple[int, float]]  # (step, value)


@dataclass(frozen=True)
class Result:
    seed: int
    metrics: dict[str, float] = field(default_factory=dict)  # the columns of results.csv
    curves: dict[str, Curve] = field(default_factory=dict)  # MLflow metrics by step
    details: dict[str, Any] = field(default_factory=dict)  # JSON, for the report
    model: Stored | None = None
    failure: str | None = None
    seconds: float = 0.0


OnResult = Callable[[Result], None]


def thinned(values: Sequence[float]) -> Curve:
    """About `CURVE_POINTS` evenly spaced points of a curve, with its first and last."""
    steps = np.linspace(0, len(values) - 1, min(len(values), CURVE_POINTS)).round().astype(int)
    return [(step, float(values[step])) for step in steps.tolist()]


def run_seeds(
    train_seed: Callable[[int], Result],
    seeds: Iterable[int],
    on_result: OnResult | None,
    seconds_before: float = 0.0,
) -> list[Result]:
    """Trains and times each seed. One that diverges becomes a result that says so.

    `seconds_before` is each seed's share of what was done for all of them together.
    """
    results = []
    for seed in seeds:
        started = time.perf_counter() - seconds_before
        try:
            result = train_seed(seed)
        except Diverged as error:
            result = Result(seed, failure=f"diverged: {error}")
        results.append(replace(result, seconds=time.perf_counter() - started))
        if on_result:
            on_result(results[-1])
    return results
