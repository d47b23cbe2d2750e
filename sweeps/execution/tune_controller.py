"""Ray Tune's controller, adapted to thousands of short trials that arrive in waves.

`Tuner.fit` keeps and snapshots every finished trial, and ends a worker whenever no trial waits for
it. No public setting changes that, so all that leans on Tune's private names is here.
"""

import logging
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune
from ray.air.execution import PlacementGroupResourceManager
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.train._internal.storage import StorageContext
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import SearchAlgorithm
from ray.tune.utils.object_cache import _ObjectCache


@dataclass(frozen=True)
class Event:
    """A trial's result, or the death of its worker."""

    trial_id: str
    result: dict[str, Any] | None = None
    death: Exception | None = None
    started: bool = True  # False if the worker was lost before the trial had begun


class Controller(TuneController):
    def __init__(self, trainable: type[tune.Trainable], scratch: Path, most_waiting: int) -> None:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures become events instead
        self._trainable = trainable
        tune.register_trainable(trainable.__name__, trainable)
        super().__init__(
            search_alg=SearchAlgorithm(),
            scheduler=_InOrder(),
            storage=StorageContext(scratch, "tune", trial_dir_name="trials"),
            reuse_actors=True,
        )
        self._actor_manager = _Workers(PlacementGroupResourceManager())
        self._actor_cache = _IdleWorkers()
        self._max_pending_trials = most_waiting
        self._events: list[Event] = []

    @property
    def has_room(self) -> bool:
        """Waiting trials are what starts a worker on a new node, or makes an autoscaler add one."""
        return len(self._pending_trials) < self._max_pending_trials

    def submit(self, config: dict[str, Any]) -> str:
        trial = _LightTrial(self._trainable, config, self._storage)
        self.add_trial(trial)
        return trial.trial_id

    def poll(self) -> list[Event]:
        """Waits a tenth of a second at most."""
        self.step()
        if self._stopped_trials or self._failed_trials:  # the journal has them
            ended = self._stopped_trials | self._failed_trials
            self._trials[:] = [trial for trial in self._trials if trial not in ended]
            for trials in (self._live_trials, self._resetting_trials):
                trials -= ended
            self._stopped_trials.clear()
            self._failed_trials.clear()
        events, self._events = self._events, []
        return events

    def abandon(self) -> None:
        """Frees every worker at once. Tune's own clean-up waits for the seeds that they run."""
        self._actor_manager.cleanup()

    def is_finished(self) -> bool:
        return False

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """The journal is what a sweep resumes from."""

    def _mark_trial_to_checkpoint(self, trial: Trial) -> None:
        """As above."""

    def _maybe_update_trial_queue(self) -> None:
        """Trials come through `submit`."""

    def _maybe_reuse_cached_actor(self, trial: Trial) -> bool:
        # Tune would end a worker that is still importing torch as soon as a warm one is free, so
        # with short trials a second core or a new node would never get any.
        own = self._trial_to_actor.get(trial)
        if own and self._actor_manager.is_actor_started(own):
            return trial in self._resetting_trials
        return super()._maybe_reuse_cached_actor(trial)

    def _process_trial_result(self, trial: Trial, result: dict[str, Any]) -> Any:
        self._events.append(Event(trial.trial_id, dict(result)))
        return super()._process_trial_result(trial, {"done": result["done"]})

    def _process_trial_failure(self, trial: Any, exception: Any) -> None:
        self._events.append(Event(trial.trial_id, death=exception, started=trial.started))
        super()._process_trial_failure(trial, exception)

    def _schedule_trial_train(self, trial: Any) -> None:
        trial.started = True
        super()._schedule_trial_train(trial)


class _LightTrial(Trial):
    """Without a folder of its own, or the round trips that fill Tune's progress table."""

    started = False

    def __init__(self, trainable: type, config: dict[str, Any], storage: Any) -> None:
        self._trainable = trainable
        super().__init__(trainable.__name__, config=config, storage=storage, stub=True)

    def get_trainable_cls(self) -> type:
        return self._trainable

    def init_local_path(self) -> None:
        pass

    def handle_error(self, exc: Exception | None = None) -> None:
        pass

    def should_recover(self) -> bool:
        return False  # the schedule retries just the seeds that are unfinished

    def set_ray_actor(self, ray_actor: Any) -> None:
        self.temporary_state.ray_actor = ray_actor


class _InOrder(FIFOScheduler):
    """Neighbouring trials share cached work, and Tune would pick among them at random."""

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        waiting = (t for t in tune_controller.get_trials() if t.status == Trial.PENDING)
        return next((trial for trial in waiting if not trial.temporary_state.ray_actor), None)


class _IdleWorkers(_ObjectCache):
    """Keeps them warm while a search thinks, unless a trial needs a larger share of their GPU."""

    def cache_object(self, key: Any, obj: Any) -> bool:
        self._cached_objects[key].append(obj)
        self._num_cached_objects += 1
        return True

    def flush_cached_objects(self, force_all: bool = False) -> Generator[Any, None, None]:
        wanted = +self._max_num_objects
        if force_all or not all(map(self.has_cached_object, wanted)):
            yield from super().flush_cached_objects(force_all)


class _Workers(RayActorManager):
    def _actor_task_failed(self, tracked_actor_task: Any, exception: Exception) -> None:
        # Tune would end the sweep when a node's memory runs out, or a result is lost with it.
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=str(exception))
        super()._actor_task_failed(tracked_actor_task, exception)
