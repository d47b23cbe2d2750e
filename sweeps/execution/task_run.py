"""A task's seeds, a result at a time: what every executor runs."""

import logging
from dataclasses import replace
from typing import Any

import torch

from ids import training
from ids.errors import in_one_line
from ids.results import CHOSEN_ON, Result
from ids.shared_cache import SharedCache
from sweeps.execution.failures import WorkerError
from sweeps.planning.schedule import Task

_log = logging.getLogger(__name__)


class TaskRun:
    def __init__(self, task: Task, data: Any, device: str, cache: SharedCache | None) -> None:
        self._task, self._data, self._device, self._cache = task, data, device, cache
        self.unfinished = list(task.seeds)
        self.out_of_memory = False  # the last result failed for want of the GPU's memory
        self._ready: list[Result] = []  # of seeds that a GPU trained together
        self._best: Result | None = None
        self._total = 0.0

    def next_result(self) -> Result:
        self.out_of_memory = False
        self._ready = self._ready or self._train(self.unfinished)
        result = self._ready.pop(0)
        self.unfinished.remove(result.seed)
        score = result.metrics.get(CHOSEN_ON, -float("inf"))
        self._total += score
        if result.with_model and (self._best is None or score > self._best.metrics[CHOSEN_ON]):
            self._best = result
        return replace(result, with_model=None)

    def contender(self) -> Result | None:
        """The best seed with its model, once all have run, if the trial may win."""
        best = self._best
        if self.unfinished or not (best and best.with_model) or self._total < self._task.to_win:
            return None
        try:
            return best.with_model()
        except Exception as error:
            return self._crash(best.seed, error)

    def _train(self, seeds: list[int]) -> list[Result]:
        """The first of `seeds`, or the first few."""
        config = self._task.trial.config
        seeds = seeds[: training.seeds_at_once(self._data, config, self._device)]
        try:  # an exception would cost a warm worker, and a retry would meet it again
            return training.train(self._data, config, seeds, self._device, self._cache)
        except Exception as error:
            self.out_of_memory = _is_out_of_memory(error)
            if isinstance(error, torch.AcceleratorError) and not self.out_of_memory:
                # This process cannot use the GPU again.
                raise WorkerError(in_one_line(error)) from error
            if len(seeds) > 1 and not self.out_of_memory:  # each runs alone, to find the culprit
                return self._train(seeds[:1])
            return [self._crash(seeds[0], error)]

    def _crash(self, seed: int, error: Exception) -> Result:
        _log.error("seed %d crashed", seed, exc_info=error)
        return Result(seed, failure=in_one_line(error), device=self._device, crashed=True)


def _is_out_of_memory(error: Exception) -> bool:
    # Torch has a class only for its own allocator's failure, and none for CUDA's or cuBLAS's.
    signs = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)
