"""What runs in a Ray worker: one Tune trial is one task, and each step is one seed.

A trial's config has all that a worker needs, since it shares no disk with the driver. A trial
without a task, or past its last seed, keeps its worker warm by reporting that it is idle.
"""

import gc
import os
import pickle
import socket
import time
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import ray
import torch
from ray import tune

from ids.devices import free_gpu_bytes
from ids.errors import GpuUnusable
from ids.method import method_of
from ids.shared_cache import SharedCache
from sweeps.execution.dispatch import Step
from sweeps.execution.failures import WorkerError
from sweeps.execution.resources import Share
from sweeps.execution.task_run import TaskRun
from sweeps.garbage import collect_rarely
from sweeps.planning.schedule import Task
from sweeps.spec import plugins
from sweeps.spec.plugins import Plugin
from sweeps.store.fingerprint import code_version

_LONGEST_NAP_SECONDS = 1


@dataclass(frozen=True, repr=False)
class WorkerConfig:
    plugins: tuple[Plugin, ...]
    pickled_task: bytes  # a plug-in's settings can be unpickled only once it is loaded
    code: str
    data: ray.ObjectRef | None
    share: Share
    device: str
    cache: SharedCache

    def __deepcopy__(self, memo: dict) -> "WorkerConfig":
        return self  # Tune copies a trial's config several times


class SeedRunner(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["worker"].share.resources])

    def setup(self, config: dict[str, Any]) -> None:
        collect_rarely()
        torch.set_num_threads(1)  # sums then run in one order, whatever the machine
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._is_known = self._has_frozen = False
        self._busy_at = time.monotonic()
        self.reset_config(config)
        if self._given.device == "cuda":  # its node may have joined after the sweep's check
            try:
                free_gpu_bytes()
            except GpuUnusable as error:
                raise WorkerError(f"the GPU of {socket.gethostname()} fails: {error}") from None

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._given: WorkerConfig = new_config["worker"]
        self._code = _load(self._given.plugins)
        self._task: Task | None = pickle.loads(self._given.pickled_task)
        self._run: TaskRun | None = None
        self._may_nap = False
        return True

    def step(self) -> dict[str, Any]:
        found: dict[str, Any] = {"step": self._next_step()}
        if not self._is_known:
            context, self._is_known = ray.get_runtime_context(), True
            found["actor"] = context.get_worker_id(), context.current_actor
        self._may_nap = True
        return found

    def get_auto_filled_metrics(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}  # Tune would send the whole config back with every result

    def _next_step(self) -> Step:
        # `ids` may have been edited after the sweep began, or a node has its own.
        if self._code != self._given.code:
            return Step(self._name, other_code=True)
        if self._task:
            return self._train(self._task)
        idle = time.monotonic() - self._busy_at
        if self._may_nap:
            time.sleep(min(0.005 + idle / 10, _LONGEST_NAP_SECONDS))
        return Step(self._name, idle_seconds=idle)

    def _train(self, task: Task) -> Step:
        given, device = self._given, self._given.device
        if not self._has_frozen:
            method_of(task.trial.config)
            gc.freeze()  # or every collection walks the libraries' million objects
            self._has_frozen = True
        run = self._run = self._run or TaskRun(task, _fetch(given.data), device, given.cache)
        step = Step(self._name, run.next_result(), run.contender(), run.out_of_memory)
        if run.out_of_memory or not run.unfinished:
            del run
            self._task = self._run = None
            if device == "cuda":  # the GPU's other trials may need the memory
                gc.collect()
                torch.cuda.empty_cache()
        self._busy_at = time.monotonic()
        return step


# The same object for the same data, so that what was derived from it is kept.
_fetch = lru_cache(maxsize=4)(ray.get)


@cache
def _load(loaded: tuple[Plugin, ...]) -> str:
    """Runs the plug-ins, and returns the version of the code as it was just imported."""
    for plugin in loaded:
        plugins.load(plugin)
    return code_version(plugin.source for plugin in loaded)
