"""One sweep, from spec to report."""

import pickle
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ids.settings import Settings
from sweeps.console import TimeLeft, progress_bar, say
from sweeps.datasets import Profiles, find_sources, load
from sweeps.fingerprint import code_version, digest
from sweeps.folder import SweepFolder
from sweeps.journal import Journal
from sweeps.naming import namer
from sweeps.plan import Planner, Trial
from sweeps.ray_session import cluster_address, ray_session
from sweeps.report import write_report
from sweeps.resolve import Resolved, resolve
from sweeps.resources import Hardware, refuse_missing_gpu
from sweeps.results import Results
from sweeps.schedule import Schedule, Task
from sweeps.spec import Spec
from sweeps.studies.base import Prepared
from sweeps.tracking import Tracker
from sweeps.winners import winner_tasks

if TYPE_CHECKING:
    from sweeps.worker import Order

_DataKey = tuple[str, str]  # the dataset's name, and a digest of the data settings


def run_sweep(
    spec: Spec, out: Path | None = None, address: str | None = None, tracking_uri: str | None = None
) -> Results:
    """Runs what the folder's journal lacks. Bad input is refused before anything is written."""
    resolved, address = resolve(spec), cluster_address(address)
    if not address:
        refuse_missing_gpu(resolved.options)
    sources = find_sources(resolved)
    digests = {name: source.digest for name, source in sources.items()}
    code = code_version(plugin.source for plugin in resolved.plugins)
    folder = SweepFolder(out) if out else SweepFolder.default(spec.study, digests, code)
    folder.refuse_other_results(spec.study, digests, code)

    prepared: dict[_DataKey, Prepared] = {}
    profiles: dict[str, Profiles] = {}
    trial_bytes = 0
    for name, source in sources.items():
        for config in resolved.configs():
            if (key := _data_key(name, config)) not in prepared:
                prepared[key], profiles[name] = load(source, config, resolved, code)
            prepared[key].check(config)
            trial_bytes = max(trial_bytes, prepared[key].trial_bytes(config))

    with folder.claimed(resolved.spec, digests, code), _sigterm_as_interrupt():
        folder.write_profiles(profiles)
        planner = Planner(resolved, digests, code, Journal(folder.journal_file))
        tracker = Tracker(tracking_uri, folder, planner)
        leader = _Leader(planner)

        def on_trial_done(trial: Trial) -> None:
            tracker.add(trial)
            leader.add(trial)

        schedule = Schedule(planner, folder, partial(winner_tasks, resolved, folder), on_trial_done)
        try:
            schedule.refill()
            resumed = f", {schedule.resumed:,} results already there" * bool(schedule.resumed)
            say(f"{spec.study} in {folder.path}{resumed}")
            if not schedule.finished:
                _execute(schedule, resolved, prepared, trial_bytes, address, leader)
        finally:
            results = Results.read(folder)
            write_report(results)
            tracker.close(results, schedule.finished)
        for lost in schedule.lost_models:
            say(f"the winner could not be saved for {lost}")
    return results


def _execute(
    schedule: Schedule,
    resolved: Resolved,
    prepared: dict[_DataKey, Prepared],
    trial_bytes: int,
    address: str | None,
    leader: "_Leader",
) -> None:
    options, shared_bytes = resolved.options, sum(map(_size, prepared.values()))
    hardware = Hardware.local(options, trial_bytes, shared_bytes)
    with ray_session(address, hardware.cpus, hardware.gpus, shared_bytes) as scratch:
        import ray

        from sweeps.runner import run_schedule
        from sweeps.worker import Order

        if address:
            hardware = Hardware.of_cluster(options)
        share = hardware.gpu_share(options, trial_bytes + shared_bytes // len(prepared))
        stored = {key: ray.put(prepared.pop(key)) for key in list(prepared)}

        def order_for(task: Task) -> "Order":
            job, trainer = task.job, resolved.study.method.trainer
            data = stored[_data_key(job.trial.dataset, job.config)]
            gpu_share, keep_model = min(1.0, share * task.share_factor), bool(task.on_model)
            return Order(
                trainer, resolved.plugins, data, job.config, task.seeds, gpu_share, keep_model
            )

        time_left = TimeLeft()
        with progress_bar() as show:

            def on_step() -> None:
                done, total = schedule.resumed + schedule.done, schedule.resumed + schedule.planned
                left = time_left(schedule.done, schedule.planned)
                show(done, total, f"{done:,}/{total:,} results, {left}{leader.line}")

            most = options.workers if address else 0
            run_schedule(schedule, order_for, on_step, scratch, hardware.cpus, most)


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


def _data_key(dataset: str, config: Settings) -> _DataKey:
    return dataset, digest(config.data_settings())


def _size(data: Prepared) -> int:
    """Bytes in Ray's object store, found without copying the arrays."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(data, protocol=5, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays)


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
