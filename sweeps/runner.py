"""Runs a schedule through Ray Tune, on warm workers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ids.errors import InputError
from sweeps.schedule import ATTEMPTS, Schedule, Task
from sweeps.tune_controller import Controller, Event
from sweeps.worker import Order, Outcome, SeedRunner

_MOST_WAITING = 100  # Tune looks through them at every step


@dataclass
class _Running:
    task: Task
    order: Order
    unfinished: list[int]


class Runner:
    def __init__(self, schedule: Schedule, order_for: Callable[[Task], Order]) -> None:
        self._schedule = schedule
        self._order_for = order_for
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
                    order = self._order_for(task)
                    trial_id = controller.submit({"order": order})
                    self._running[trial_id] = _Running(task, order, list(task.seeds))
                self._most_running = max(self._most_running, len(self._running))
                for event in controller.poll():
                    if event.trial_id in self._running:  # Tune reports some deaths twice
                        (self._on_death if event.death else self._on_result)(event)
                on_step()
        finally:
            controller.abandon()

    def _on_result(self, event: Event) -> None:
        assert event.result is not None
        outcome: Outcome = event.result["outcome"]
        running = self._running[event.trial_id]
        self._false_starts = 0
        if outcome.other_code:
            raise InputError(
                f"the code of `ids` on {outcome.worker} is not the code that this sweep began "
                "with, so their results cannot be mixed: run the command again"
            )
        if not (outcome.out_of_memory and 0 < running.order.share.gpu < 1):
            running.unfinished.remove(outcome.result.seed)
            self._schedule.record(
                running.task, outcome.result, outcome.device, outcome.crashed, outcome.worker
            )
        if event.result["done"]:
            del self._running[event.trial_id]
            self._schedule.end(
                running.task, tuple(running.unfinished), out_of_memory=outcome.out_of_memory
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
