"""What runs in a Ray worker: one Tune trial is one task, and each step is one seed.

A trial's config has all that a worker needs, since it shares no disk with the driver.
"""

import gc
import os
import pickle
import socket
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import ray
import torch
from ray import tune

from ids.method import method_of
from ids.shared_cache import SharedCache
from sweeps.execution.resources import Share
from sweeps.execution.task_run import TaskRun
from sweeps.planning.schedule import Task
from sweeps.spec import plugins
from sweeps.spec.plugins import Plugin
from sweeps.store.fingerprint import code_version


@dataclass(frozen=True)
class WorkerConfig:
    plugins: tuple[Plugin, ...]
    pickled_task: bytes  # a plug-in's settings can be unpickled only once it is loaded
    code: str
    data: ray.ObjectRef
    share: Share
    cache: SharedCache

    def __deepcopy__(self, memo: dict) -> "WorkerConfig":
        return self  # Tune copies a trial's config several times


class SeedRunner(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        share: Share = config["worker"].share
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": share.gpu, "memory": share.memory}])

    def setup(self, config: dict[str, Any]) -> None:
        torch.set_num_threads(1)  # sums then run in one order, whatever the machine
        self.reset_config(config)
        method_of(self._task.trial.config)
        gc.freeze()  # or every collection walks the libraries' million objects

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._given: WorkerConfig = new_config["worker"]
        self._code = _load(self._given.plugins)
        self._task: Task = pickle.loads(self._given.pickled_task)
        self._run: TaskRun | None = None
        return True

    def step(self) -> dict[str, Any]:
        given, worker = self._given, f"{socket.gethostname()}:{os.getpid()}"
        if (
            self._code != given.code
        ):  # `ids` was edited after the sweep began, or a node has its own
            return {"worker": worker, "other_code": True, "done": True}
        device = "cuda" if given.share.gpu and torch.cuda.is_available() else "cpu"
        run = self._run = self._run or TaskRun(self._task, _fetch(given.data), device, given.cache)
        step = {"result": run.next_result(), "contender": run.contender(), "worker": worker}
        done = not run.unfinished or run.out_of_memory
        if done:
            self._run = None
        if done and device == "cuda":  # the GPU's other trials may need the memory
            gc.collect()
            torch.cuda.empty_cache()
        return step | {"out_of_memory": run.out_of_memory, "other_code": False, "done": done}

    def get_auto_filled_metrics(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}  # Tune would send the whole config back with every result


# The same object for the same data, so that what was derived from it is kept.
_fetch = lru_cache(maxsize=4)(ray.get)


@cache
def _load(loaded: tuple[Plugin, ...]) -> str:
    """Runs the plug-ins, and returns the version of the code as it was just imported."""
    for plugin in loaded:
        plugins.load(plugin)
    return code_version(plugin.source for plugin in loaded)
