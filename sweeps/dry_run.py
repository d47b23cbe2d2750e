"""`--dry-run`: a sweep's trials, what they would run on, and their time and memory."""

import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from math import ceil
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import Any

import psutil
import torch

from sweeps.console import printable
from sweeps.inputs import Inputs, data_key
from sweeps.journal import Journal
from sweeps.naming import namer
from sweeps.plan import Job
from sweeps.ray_session import ray_session
from sweeps.resources import Hardware
from sweeps.spec import Spec

_LISTED = 10
_TIMED = 4  # configurations of each role
_SHORT_EPOCHS = (2, 22)


def describe(spec: Spec, out: Path | str | None, address: str | None) -> list[str]:
    """Prepares the data and times a few short trials here. It writes no result."""
    inputs = Inputs.of(spec, out, address)
    study, options, needs = inputs.resolved.study, inputs.resolved.options, inputs.needs
    if inputs.address:
        with ray_session(inputs.address, options, needs) as (hardware, _):
            pass
    else:
        hardware = Hardware.local(options, needs)
    share = hardware.share(options, needs)
    slots = max(1, hardware.slots(options, share))

    planner = inputs.planner(Journal(inputs.folder.journal_file))
    named = takewhile(lambda job: job is not None, study.plan(planner))
    jobs = list({job.trial.key: job for job in named if job}.values())
    missing = {job.trial.key: len(planner.missing_seeds(job.trial)) for job in jobs}
    waiting = [job for job in jobs if missing[job.trial.key]]
    roles = Counter(job.trial.role for job in jobs)
    name, several = namer(study, inputs.resolved.spec), len(inputs.digests) > 1
    lines = [
        f"{study.name} in {inputs.folder.place}",
        f"Trials: {len(jobs):,} ({roles['candidate']:,} candidates, {roles['control']:,} controls)",
        *(f"  {name(j.trial)}" + f" on {j.trial.dataset}" * several for j in jobs[:_LISTED]),
        *[f"  and {len(jobs) - _LISTED:,} more"] * (len(jobs) > _LISTED),
        f"Results: {sum(len(job.trial.seeds) for job in jobs):,}, "
        f"of which {sum(missing.values()):,} are still to run",
    ]
    unpicked = 0  # trials of a search that depend on results to come
    if study.searched and any(job.trial.racing for job in waiting):
        unpicked = max(0, options.trials * len(inputs.digests) - len(jobs))
        slots = min(slots, options.parallel)
        lines.append(
            f"The search picks up to {unpicked:,} more trials, then confirms its finalists"
        )

    cards = f" and {share.gpu:g} of a GPU" * bool(share.gpu)
    found = f"{hardware.cpus:,} cores and {hardware.gpus:,} GPUs"
    lines.append(f"Resources: {slots:,} trials at a time, each on a core{cards}, of {found}")
    memory = (
        f"Memory: {_readable(needs.worker)} a trial, and {_readable(needs.shared)} of data a node"
    )
    if not inputs.address:
        whole = psutil.Process().memory_info().rss + needs.shared + slots * needs.worker
        memory += f"; {_readable(whole)} in all"
    lines.append(memory + f"; {_readable(needs.on_card)} a trial on its GPU" * bool(share.gpu))

    if waiting:
        device = "cuda" if share.gpu and torch.cuda.is_available() else "cpu"
        pace = {
            role: _seconds_a_seed(inputs, group, device)
            for role in roles
            if (group := [job for job in waiting if job.trial.role == role])
        }
        seconds = sum(pace[job.trial.role] * missing[job.trial.key] for job in waiting)
        seconds += unpicked * pace.get("candidate", 0)
        wall = timedelta(seconds=ceil(seconds / min(slots, len(waiting))))
        scope = " before the finalists" * bool(unpicked)
        lines.append(f"Time: about {wall}{scope}, from short trials on this machine's {device}")
    return [printable(line) for line in lines]


def _seconds_a_seed(inputs: Inputs, jobs: list[Job], device: str) -> float:
    """The mean of a few of `jobs`, each extrapolated from two short runs."""
    train = resolve_name(inputs.resolved.study.method.trainer)
    seeds = iter(range(10**6))  # a new one each time, or the trainer's caches would answer

    def timed(job: Job, epochs: int) -> float:
        config: Any = job.config
        data, started = inputs.prepared[data_key(job.trial.dataset, config)], time.perf_counter()
        train(data, replace(config, epochs=epochs), [next(seeds)], device)
        return time.perf_counter() - started

    def extrapolated(job: Job) -> float:
        few, more = _SHORT_EPOCHS
        timed(job, 1)  # compiles kernels, and builds the graph
        epochs = job.trial.settings.get("epochs")
        if not epochs or epochs <= more:
            return timed(job, epochs or few)
        start = timed(job, few)
        return start + max(0, timed(job, more) - start) / (more - few) * (epochs - few)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker
    try:
        return fmean(map(extrapolated, jobs[:: ceil(len(jobs) / _TIMED)]))
    finally:
        torch.set_num_threads(threads)


def _readable(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**28 else f"{ceil(size / 2**20)} MiB"
