"""Trains a configuration briefly on the CPU and on the GPU, and compares the two."""

from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from ids import training
from ids.cuda_graph import WARM_UP_CALLS
from ids.devices import one_thread
from ids.errors import Diverged, in_one_line
from ids.pace import Pace, epochs_of, pace_of, shortened
from ids.results import CHOSEN_ON, Result
from ids.settings import Settings

_SEEDS = (range(2), range(2, 8))  # the second only if the first differ, as they may by chance
_MOST_EPOCHS, _MOST_SECONDS = 30, 5  # of a seed that is compared
_FEWEST_EPOCHS = 2 * WARM_UP_CALLS + 2  # so that the late losses come from a captured step
# A GPU draws other random numbers, so it may differ by this share, and by what seeds differ.
_TOLERANCE, _STANDARD_DEVIATIONS = 0.1, 2


@dataclass(frozen=True)
class Run:
    """One device's part."""

    pace: Pace
    values: list[float]  # of each seed: its late loss or, without one, its validation score


@dataclass(frozen=True)
class Finding:
    """Without `cpu`, the configuration fails on the CPU too, and that says nothing of the GPU."""

    cpu: Run | None = None
    gpu: Run | None = None
    failure: str | None = None


def compare(data: Any, config: Settings, seeds: int) -> Finding:
    """`seeds` is how many a trial has. A failure is returned in one line, and never raised."""
    cpu = None
    try:
        pace = pace_of(data, config, "cpu", seeds)
        affordable = (
            _MOST_SECONDS * epochs_of(config) / pace.epochs if pace.epochs else _MOST_EPOCHS
        )
        short = shortened(config, int(min(max(affordable, _FEWEST_EPOCHS), _MOST_EPOCHS)))
        on_cpu, on_gpu = [], []
        for some in _SEEDS:
            on_cpu += _values(data, short, some, "cpu")
            cpu = Run(pace, on_cpu)
            on_gpu += _values(data, short, some, "cuda")
            if not (failure := _disagreement(on_cpu, on_gpu)):
                break
        return Finding(cpu, Run(pace_of(data, config, "cuda", seeds), on_gpu), failure)
    except Exception as error:
        return Finding(cpu, failure=in_one_line(error))


def _disagreement(on_cpu: list[float], on_gpu: list[float]) -> str | None:
    expected, found = fmean(on_cpu), fmean(on_gpu)
    if abs(found - expected) <= _TOLERANCE * abs(expected) + _STANDARD_DEVIATIONS * stdev(on_cpu):
        return None
    return f"short runs give {found:.4g} on the GPU and {expected:.4g} on the CPU"


def _values(data: Any, config: Settings, seeds: range, device: str) -> list[float]:
    with one_thread():
        return [_value(result) for result in training.train(data, config, list(seeds), device)]


def _value(result: Result) -> float:
    if result.failure:
        raise Diverged(result.failure)
    if losses := result.curves.get("loss"):
        return fmean(loss for _, loss in losses[len(losses) // 2 :])
    return result.metrics[CHOSEN_ON]
