"""One sweep, from spec to report."""

import errno
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from sweeps.analysis.naming import namer
from sweeps.analysis.results import Results
from sweeps.console import TimeLeft, progress_bar, say
from sweeps.execution import in_process
from sweeps.execution.inputs import Inputs
from sweeps.execution.placement import place
from sweeps.execution.ray_session import ray_session
from sweeps.execution.resources import Hardware
from sweeps.interrupts import sigterm_as_interrupt, uninterrupted
from sweeps.methods import report_of
from sweeps.planning.schedule import Schedule
from sweeps.report.writing import write_report
from sweeps.spec.spec import Spec
from sweeps.store.journal import Journal
from sweeps.store.locations import how_to_fetch, in_job, refuse_among_flows
from sweeps.store.s3 import S3Folder
from sweeps.tracking.mlflow_store import sqlite_file, store_uri
from sweeps.tracking.tracker import Tracker
from sweeps.winners import Winners, score_test_files

_RESUMES = "Finished results are kept, and the same command resumes the sweep"


def run_sweep(
    spec: Spec,
    out: Path | str | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
) -> Results:
    """Runs what the folder's journal lacks. Bad input is refused before anything is written."""
    inputs = Inputs.of(spec, out, address)
    if store := sqlite_file(store_uri(tracking_uri)):
        refuse_among_flows("--tracking-uri", store, [*spec.data, *spec.test])
    folder = inputs.folder
    try:
        with (
            sigterm_as_interrupt(),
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
    if isinstance(folder, S3Folder):
        fetch = f"aws s3 sync {shlex.quote(folder.place)} DIR"
        say(f"The results are in {folder.place}. To fetch them: {fetch}")
    elif in_job():
        say(how_to_fetch(folder.path))
    return results


def _run_claimed(inputs: Inputs, tracking_uri: str | None) -> Results:
    folder = inputs.folder
    folder.write_profiles(inputs.profiles)
    planner = inputs.planner(Journal(folder.journal_file))
    tracker = Tracker(tracking_uri, folder, planner)
    winners = Winners(planner, folder, tracker.add)
    schedule = Schedule(planner, folder, winners)
    try:
        schedule.refill()
        resumed = f", {schedule.resumed:,} results already there" if schedule.resumed else ""
        say(f"{inputs.resolved.study.name} in {folder.place}{resumed}")
        if not schedule.finished:
            _execute(schedule, inputs, winners, tracker)
        if inputs.tests or folder.tests():
            score_test_files(folder, inputs.tests)
    finally:
        report = report_of(Results.read(folder))
        try:
            write_report(report)
        finally:
            tracker.close(report, schedule.finished)
    for lost in winners.lost:
        say(f"the winner could not be saved for {lost}")
    return report.results


def _execute(schedule: Schedule, inputs: Inputs, winners: Winners, tracker: Tracker) -> None:
    options = inputs.resolved.options
    waiting = [task.trial for task in schedule.queue]
    placed_on = partial(place, inputs, schedule.planner, schedule.trials, waiting)
    if options.executor == "in-process":
        tracker.begin()
        placement = placed_on(Hardware.local(options, inputs.needs))
        with _progress(schedule, inputs, winners) as on_step:
            in_process.execute(schedule, inputs, placement, on_step)
        return

    def while_ray_starts() -> None:
        with uninterrupted():
            import_module("ray.tune")
            import_module("matplotlib.figure")
        tracker.begin()

    with (
        ray_session(inputs.address, options, inputs.needs, while_ray_starts) as (
            hardware,
            scratch,
        ),
        sigterm_as_interrupt(),  # Ray installs a handler of its own, which exits without a word
    ):
        from sweeps.execution import tune_runner  # Ray reads its environment as it is imported

        tracker.begin()
        placement = placed_on(hardware)
        with _progress(schedule, inputs, winners) as on_step:
            tune_runner.execute(schedule, inputs, placement, on_step, scratch)


@contextmanager
def _progress(
    schedule: Schedule, inputs: Inputs, winners: Winners
) -> Iterator[Callable[..., None]]:
    time_left, name = TimeLeft(), namer(inputs.resolved.study, inputs.resolved.spec)

    def on_step(waiting_for: str = "") -> None:
        done, total = schedule.resumed + schedule.done, schedule.resumed + schedule.planned
        left = time_left(schedule.done, schedule.planned)
        line = (
            f"{done:,}/{total:,} results, {f'waiting for {waiting_for}' if waiting_for else left}"
        )
        for score, trial in list(winners.leaders.values())[-1:]:
            line += f"; best so far: {name(trial)}, validation score {score:.3f}"
        show(done, total, line)

    with progress_bar() as show:
        yield on_step
