"""Runs a schedule through Ray Tune, on warm workers."""

import logging
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sweeps.execution.dispatch import MOST_STARTERS, Dispatcher, Slot
from sweeps.execution.inputs import Inputs, data_key
from sweeps.execution.placement import Placement
from sweeps.execution.ray_cache import RayCache
from sweeps.execution.ray_session import environment
from sweeps.execution.resources import Nodes, Share
from sweeps.execution.worker import SeedRunner, WorkerConfig
from sweeps.planning.schedule import Schedule, Task

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # the journal is what a sweep resumes from
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**6),  # the dispatcher limits them
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints even when it is told to be silent
}


def execute(
    schedule: Schedule,
    inputs: Inputs,
    placement: Placement,
    on_step: Callable[[str], None],
    scratch: Path,
) -> None:
    """Ray must be running. `on_step` is told what the sweep waits for, if anything."""
    resolved, options = inputs.resolved, inputs.resolved.options
    hardware = placement.hardware
    stored = {key: ray.put(inputs.prepared.pop(key)) for key in list(inputs.prepared)}
    cache = RayCache.open(hardware.shared_cache_bytes, options.seeds)

    def share_for(task: Task) -> Share:
        share = placement.share(task.trial)
        return share if task.share_factor == 1 else share.times(task.share_factor)

    def config_for(slot: Slot) -> WorkerConfig:
        task, data = slot.task, None
        device = "cuda" if slot.share.gpu and placement.on_gpu else "cpu"
        if task:
            data = stored[data_key(task.trial.dataset, task.trial.config)]
            device = placement.device(task.trial)
        pickled = pickle.dumps(task)
        return WorkerConfig(resolved.plugins, pickled, inputs.code, data, slot.share, device, cache)

    starters = MOST_STARTERS if hardware.is_cluster else hardware.cpus
    dispatcher = Dispatcher(schedule, share_for, Nodes.now, starters, options.workers)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are journalled instead
    with environment(_TUNE_SETTINGS):
        while not schedule.finished:
            _Run(schedule, dispatcher, config_for, on_step).fit(scratch)


class _Leave(Exception):
    """Ends `Tuner.fit` without its closing snapshot of every trial."""


class _Run(tune.Callback):
    """One `Tuner.fit`. It lasts the whole sweep, unless Tune itself gives up."""

    def __init__(
        self,
        schedule: Schedule,
        dispatcher: Dispatcher,
        config_for: Callable[[Slot], WorkerConfig],
        on_step: Callable[[str], None],
    ) -> None:
        self._schedule, self._dispatcher = schedule, dispatcher
        self._config_for, self._on_step = config_for, on_step
        self._slots: dict[str, Slot] = {}  # by the id of Tune's trial
        self._trials: dict[Slot, Trial] = {}
        self._actors: dict[str, tuple[str, Any]] = {}  # each worker's id in Ray, and its handle
        self._error: BaseException | None = None

    def fit(self, scratch: Path) -> None:
        tuner = tune.Tuner(
            SeedRunner,
            tune_config=tune.TuneConfig(
                search_alg=_Suggestions(self),
                scheduler=_Handovers(self),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=scratch.name,
                storage_path=str(scratch),
                callbacks=[self],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        try:
            with self._stopping_between_steps(), suppress(_Leave):
                tuner.fit()
                raise KeyboardInterrupt  # it returns only on SIGUSR1, which Tune takes for "stop"
        except RuntimeError as error:
            # Tune gives up when Ray ends a worker for want of memory, or a result is lost.
            if not isinstance(error.__cause__, ray.exceptions.RayError):
                raise
            text = str(error.__cause__)
            culprits = [name for name, (own_id, _) in self._actors.items() if own_id in text]
            self._dispatcher.on_all_ended(culprits, text.strip().splitlines()[0])
        if self._error:
            raise self._error

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if (slot := self._dispatcher.next_slot()) is None:
            return None
        self._slots[trial_id] = slot
        return {"worker": self._config_for(slot)}

    def on_trial_add(self, trial: Trial) -> None:
        self._trials[self._slots[trial.trial_id]] = trial

    def successor(self) -> Trial | None:
        slot, self._dispatcher.successor = self._dispatcher.successor, None
        return self._trials[slot] if slot else None

    def ends_with(self, trial: Trial, result: dict[str, Any]) -> bool:
        if "actor" in result:
            self._actors[result["step"].worker] = result["actor"]
        try:
            ends = self._dispatcher.on_step(self._slots[trial.trial_id], result["step"])
        except Exception as error:  # Tune would turn it into text
            self._error = error
            return False
        if ends:
            del self._trials[self._slots.pop(trial.trial_id)]
        return ends

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self._slots[trial.trial_id].started = True

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **_: Any
    ) -> None:
        del result["step"]  # Tune keeps each trial's last result for ever

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        del self._trials[slot := self._slots.pop(trial.trial_id)]
        try:  # the last line has the cause, and the first only the process's title
            reason = Path(trial.error_file).read_text().strip().splitlines()[-1]
            self._dispatcher.on_death(slot, reason.partition("WorkerError: ")[2] or reason)
        except Exception as error:
            self._error = error

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        self._on_step(self._dispatcher.waiting_for())
        if self._error or self._schedule.finished:
            for _id, actor in self._actors.values():  # or Tune waits for the seeds that they run
                ray.kill(actor)
            raise _Leave

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune pickles its arguments, for a restore that never comes

    @contextmanager
    def _stopping_between_steps(self) -> Iterator[None]:
        """An interrupt inside a step would leave Tune's workers and requests on the cluster."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupt(*_: object) -> None:
            if self._error:  # the second does not wait
                raise KeyboardInterrupt
            self._error = KeyboardInterrupt()

        handlers = {each: signal.getsignal(each) for each in signal.valid_signals()}
        for number, handler in handlers.items():
            if handler is signal.default_int_handler:
                signal.signal(number, interrupt)
        try:
            yield
        finally:
            for number, handler in handlers.items():  # Tune takes SIGUSR1, and keeps it
                if handler is not None and signal.getsignal(number) is not handler:
                    signal.signal(number, handler)


class _Suggestions(Searcher):
    def __init__(self, run: _Run) -> None:
        super().__init__()
        self._run = run

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        return self._run.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """A search learns from the journal."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Handovers(FIFOScheduler):
    def __init__(self, run: _Run) -> None:
        super().__init__()
        self._run = run

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._run.on_trial_add(trial)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict) -> str:
        return self.STOP if self._run.ends_with(trial, result) else self.CONTINUE

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        return self._run.successor()
