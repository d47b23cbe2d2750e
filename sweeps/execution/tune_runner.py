"""Runs a schedule through Ray Tune, on warm workers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ray

from ids.errors import InputError
from sweeps.execution.inputs import Inputs, data_key
from sweeps.execution.ray_cache import RayCache
from sweeps.execution.resources import Hardware, Share
from sweeps.execution.tune_controller import Controller, Event
from sweeps.execution.worker import SeedRunner, WorkerConfig
from sweeps.planning.schedule import ATTEMPTS, Schedule, Task

_MOST_WAITING = 100  # Tune looks through them at every step


def execute(
    schedule: Schedule,
    inputs: Inputs,
    on_step: Callable[[], None],
    hardware: Hardware,
    scratch: Path,
) -> None:
    """Ray must be running. The prepared data move to its object store."""
    resolved, options = inputs.resolved, inputs.resolved.options
    share = hardware.share(options, inputs.needs)
    stored = {key: ray.put(inputs.prepared.pop(key)) for key in list(inputs.prepared)}
    cache = RayCache.open(hardware.shared_cache_bytes, options.seeds)

    def config_for(task: Task) -> WorkerConfig:
        data = stored[data_key(task.trial.dataset, task.trial.config)]
        own = share.times(task.share_factor)
        return WorkerConfig(resolved.plugins, pickle.dumps(task), inputs.code, data, own, cache)

    slots = hardware.slots(options, share)
    Runner(schedule, config_for).run(on_step, scratch, slots, options.workers)


@dataclass
class _Running:
    task: Task
    share: Share
    unfinished: list[int]


class Runner:
    def __init__(self, schedule: Schedule, config_for: Callable[[Task], WorkerConfig]) -> None:
        self._schedule = schedule
        self._config_for = config_for
        self._running: dict[str, _Running] = {}
        self._false_starts = 0  # since the last result
        self._most_running = 0

    def run(self, on_step: Callable[[], None], scratch: Path, slots: int, limit: int = 0) -> None:
        """Starts `slots` workers at once and more as nodes join, up to `limit` if that is set."""
        controller = Controller(SeedRunner, scratch, min(max(2, slots), _MOST_WAITING))
        try:
            while not self._schedule.finished:
                while controller.has_room and not 0 < limit <= len(self._running):
                    if (task := self._schedule.next_task()) is None:
                        break
                    config = self._config_for(task)
                    trial_id = controller.submit({"worker": config})
                    self._running[trial_id] = _Running(task, config.share, list(task.seeds))
                self._most_running = max(self._most_running, len(self._running))
                for event in controller.poll():
                    if event.trial_id in self._running:  # Tune reports some deaths twice
                        (self._on_death if event.death else self._on_result)(event)
                on_step()
        finally:
            controller.abandon()

    def _on_result(self, event: Event) -> None:
        assert event.result is not None
        step, running = event.result, self._running[event.trial_id]
        self._false_starts = 0
        if step["other_code"]:
            raise InputError(
                f"the code of `ids` on {step['worker']} is not the code that this sweep began "
                "with, so their results cannot be mixed: run the command again"
            )
        if not (step["out_of_memory"] and 0 < running.share.gpu < 1):
            running.unfinished.remove(step["result"].seed)
            self._schedule.record(running.task, step["result"], step["worker"])
            if step["contender"]:
                self._schedule.watcher.keep(running.task.trial, step["contender"])
        if step["done"]:
            del self._running[event.trial_id]
            self._schedule.end(
                running.task, tuple(running.unfinished), out_of_memory=step["out_of_memory"]
            )

    def _on_death(self, event: Event) -> None:
        running = self._running.pop(event.trial_id)
        lines = str(event.death).strip().splitlines() or ["no reason was given"]
        if event.started:
            self._schedule.end(running.task, tuple(running.unfinished), lines[0])
            return
        # An idle worker of a lost node is no fault of the trial that is handed to it.
        self._false_starts += 1
        if self._false_starts > ATTEMPTS * self._most_running:
            raise InputError(
                f"workers cannot start ({lines[-1]}): every node needs the packages of ids-sweeps"
            )
        self._schedule.end(running.task, running.task.seeds)
