"""Runs a schedule through Ray Tune, on warm workers."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler

from sweeps.schedule import Schedule, Task
from sweeps.worker import Order, Outcome, SeedRunner

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # five files a trial
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # the journal is what a sweep resumes from
    "RAY_AIR_NEW_OUTPUT": "0",
}


@dataclass
class _Running:
    task: Task
    order: Order
    unfinished: list[int]


class _Dispatcher(tune.search.Searcher):
    """Tune's source of trials."""

    def __init__(self, schedule: Schedule, order_for: Callable[[Task], Order], most: int) -> None:
        super().__init__()
        self.schedule = schedule
        self.running: dict[str, _Running] = {}
        self._order_for = order_for
        self._most = most

    def suggest(self, trial_id: str) -> Any:
        if self._most and len(self.running) >= self._most:
            return None
        if task := self.schedule.next_task():
            self.running[trial_id] = _Running(task, self._order_for(task), list(task.seeds))
            return {"order": self.running[trial_id].order}
        return self.FINISHED if self.schedule.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The collector handles it: only callbacks learn why a trial died."""

    def save(self, checkpoint_path: str) -> None:
        """Nothing: the journal is this searcher's state."""


class _Collector(tune.Callback):
    def __init__(self, dispatcher: _Dispatcher, on_step: Callable[[], None]) -> None:
        self._schedule, self._running = dispatcher.schedule, dispatcher.running
        self._on_step = on_step

    def on_trial_result(
        self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, result: dict, **info: Any
    ) -> None:
        outcome: Outcome = result.pop("outcome")  # or Tune would keep it for ever
        running = self._running[trial.trial_id]
        if outcome.out_of_memory and running.order.gpu_share < 1:
            return  # the seed stays unfinished, and is run again on a larger share
        running.unfinished.remove(outcome.result.seed)
        self._schedule.record(running.task, outcome.result, outcome.device, outcome.crashed)

    def on_trial_complete(
        self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any
    ) -> None:
        self._end(trial, death=None)

    def on_trial_error(
        self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any
    ) -> None:
        lines = str(trial.get_error() or "").strip().splitlines()
        self._end(trial, death=lines[0] if lines else "no reason was given")

    def on_step_end(self, iteration: int, trials: list[TuneTrial], **info: Any) -> None:
        self._on_step()

    def _end(self, trial: TuneTrial, death: str | None) -> None:
        if running := self._running.pop(trial.trial_id, None):
            self._schedule.end(running.task, tuple(running.unfinished), death)


class _InOrder(FIFOScheduler):
    """Tune's own scheduler looks through every finished trial at each step."""

    def choose_trial_to_run(self, tune_controller: Any) -> TuneTrial | None:
        pending = (t for t in tune_controller.get_live_trials() if t.status == TuneTrial.PENDING)
        return min(pending, key=lambda trial: int(trial.experiment_tag.split("_")[0]), default=None)


def run_schedule(
    schedule: Schedule,
    order_for: Callable[[Task], Order],
    on_step: Callable[[], None],
    scratch: Path,
    cpus: int,
    most_at_once: int = 0,
) -> None:
    dispatcher = _Dispatcher(schedule, order_for, most_at_once)
    # A worker stays warm only if a trial is already waiting when it ends its own.
    waiting = {"TUNE_MAX_PENDING_TRIALS_PG": str(max(2, cpus))}
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures become rows instead
    with patch.dict(os.environ, _TUNE_ENVIRONMENT | waiting):
        tune.run(
            SeedRunner,
            search_alg=dispatcher,
            scheduler=_InOrder(),
            num_samples=-1,
            reuse_actors=True,
            callbacks=[_Collector(dispatcher, on_step)],
            storage_path=str(scratch / "tune"),
            trial_dirname_creator=lambda trial: trial.trial_id,
            raise_on_failed_trial=False,
            verbose=0,
        )
