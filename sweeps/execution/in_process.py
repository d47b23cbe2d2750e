"""Runs a schedule here, a trial after another, without Ray. Breakpoints in a plug-in work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from sweeps.execution.inputs import Inputs, data_key
from sweeps.execution.task_run import TaskRun
from sweeps.planning.schedule import Schedule


def execute(schedule: Schedule, inputs: Inputs, on_step: Callable[[], None]) -> None:
    wanted = inputs.resolved.options.device
    device = "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"
    with one_thread():
        while task := schedule.next_task():
            data = inputs.prepared[data_key(task.trial.dataset, task.trial.config)]
            run = TaskRun(task, data, device, cache=None)
            while run.unfinished:
                schedule.record(task, run.next_result())
                on_step()
            if contender := run.contender():
                schedule.watcher.keep(task.trial, contender)
            schedule.end(task, ())


@contextmanager
def one_thread() -> Iterator[None]:
    """As in a worker, so that sums run in the same order and give the same results."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
