"""One sweep, from spec to report."""

import errno
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sweeps.console import TimeLeft, progress_bar, say
from sweeps.inputs import Inputs, data_key
from sweeps.jobs import how_to_fetch, in_job
from sweeps.journal import Journal
from sweeps.mirror import MirroredFolder
from sweeps.naming import namer
from sweeps.plan import Planner, Trial
from sweeps.ray_session import ray_session
from sweeps.report import write_report
from sweeps.results import Results
from sweeps.schedule import Schedule, Task
from sweeps.spec import Spec
from sweeps.tracking import Tracker
from sweeps.winners import winner_tasks

_RESUMES = "Finished results are kept, and the same command resumes the sweep"


def run_sweep(
    spec: Spec,
    out: Path | str | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
) -> Results:
    """Runs what the folder's journal lacks. Bad input is refused before anything is written."""
    inputs = Inputs.of(spec, out, address)
    folder = inputs.folder
    try:
        with (
            _sigterm_as_interrupt(),
            folder.claimed(inputs.resolved.spec, inputs.digests, inputs.code),
        ):
            results = _run_claimed(inputs, tracking_uri)
    except KeyboardInterrupt:
        say(f"Stopped. {_RESUMES}.")
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(f"the disk of {folder.path} is full. {_RESUMES}") from error
        raise
    if isinstance(folder, MirroredFolder):
        say(f"The results are in {folder.place}. To fetch them: aws s3 sync {folder.place} DIR")
    elif in_job():
        say(how_to_fetch(folder.path))
    return results


def _run_claimed(inputs: Inputs, tracking_uri: str | None) -> Results:
    folder = inputs.folder
    folder.write_profiles(inputs.profiles)
    planner = inputs.planner(Journal(folder.journal_file))
    tracker = Tracker(tracking_uri, folder, planner)
    leader = _Leader(planner)

    def on_trial_done(trial: Trial) -> None:
        tracker.add(trial)
        leader.add(trial)

    last_tasks = partial(winner_tasks, inputs.resolved, folder)
    schedule = Schedule(planner, folder, last_tasks, on_trial_done)
    try:
        schedule.refill()
        resumed = f", {schedule.resumed:,} results already there" * bool(schedule.resumed)
        say(f"{inputs.resolved.study.name} in {folder.place}{resumed}")
        if not schedule.finished:
            _execute(schedule, inputs, leader)
    finally:
        results = Results.read(folder)
        try:
            write_report(results)
        finally:
            tracker.close(results, schedule.finished)
    for lost in schedule.lost_models:
        say(f"the winner could not be saved for {lost}")
    return results


def _execute(schedule: Schedule, inputs: Inputs, leader: "_Leader") -> None:
    resolved, needs, options = inputs.resolved, inputs.needs, inputs.resolved.options
    # Ray installs a handler of its own, which exits without a word.
    with (
        ray_session(inputs.address, options, needs) as (hardware, scratch),
        _sigterm_as_interrupt(),
    ):
        import ray

        from sweeps.runner import Runner
        from sweeps.shelf import SharedShelf
        from sweeps.worker import Order

        share = hardware.share(options, needs)
        stored = {key: ray.put(inputs.prepared.pop(key)) for key in list(inputs.prepared)}

        shelf = SharedShelf.open(hardware.shelf_bytes, options.seeds)

        def order_for(task: Task) -> Order:
            key = data_key(task.job.trial.dataset, task.job.config)
            return Order(
                resolved.study.method.trainer,
                resolved.plugins,
                inputs.code,
                stored[key],
                task.job.config,
                task.seeds,
                share.times(task.share_factor),
                shelf.part(key),
                keep_model=bool(task.on_model),
            )

        time_left = TimeLeft()
        with progress_bar() as show:

            def on_step() -> None:
                done, total = schedule.resumed + schedule.done, schedule.resumed + schedule.planned
                left = time_left(schedule.done, schedule.planned)
                show(done, total, f"{done:,}/{total:,} results, {left}{leader.line}")

            slots = hardware.slots(options, share)
            Runner(schedule, order_for).run(on_step, scratch, slots, options.workers)


class _Leader:
    """The best candidate so far, for the progress bar."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._name = namer(planner.resolved.study, planner.resolved.spec)
        self._best = -1.0
        self.line = ""

    def add(self, trial: Trial) -> None:
        scores = [record.metrics.get("val_f1", 0) for record in self._planner.records(trial)]
        if trial.role == "candidate" and (mean := sum(scores) / len(scores)) > self._best:
            self._best = mean
            self.line = f"; best so far: {self._name(trial)}, validation F1 {mean:.3f}"


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """`ray job stop` and Slurm send SIGTERM, which should end a sweep as cleanly as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
