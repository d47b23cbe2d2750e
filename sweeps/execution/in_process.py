"""Runs a schedule here, a trial after another, without Ray. Breakpoints in a plug-in work."""

from collections.abc import Callable

from ids.devices import one_thread
from ids.results import Result
from sweeps.execution.failures import WorkerError
from sweeps.execution.inputs import Inputs, data_key
from sweeps.execution.placement import Placement
from sweeps.execution.task_run import TaskRun
from sweeps.planning.schedule import Schedule


def execute(
    schedule: Schedule, inputs: Inputs, placement: Placement, on_step: Callable[[], None]
) -> None:
    with one_thread():
        while task := schedule.next_task():
            data = inputs.prepared[data_key(task.trial.dataset, task.trial.config)]
            run = TaskRun(task, data, placement.device(task.trial), cache=None)
            while run.unfinished:
                try:
                    schedule.record(task, run.next_result())
                except WorkerError as error:
                    failed = Result(run.unfinished[0], failure=str(error), crashed=True)
                    schedule.record(task, failed)
                    raise
                on_step()
            if contender := run.contender():
                schedule.watcher.keep(task.trial, contender)
            schedule.end(task, ())
