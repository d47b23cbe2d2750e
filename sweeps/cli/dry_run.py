"""`--dry-run`: a sweep's trials, what they would run on, and their time and memory."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import takewhile
from math import ceil
from pathlib import Path
from statistics import fmean

import psutil
import torch

import sweeps.methods  # noqa: F401 (it registers the studies)
from ids.method import method_of
from ids.pace import pace_of
from sweeps.analysis.naming import namer
from sweeps.console import printable
from sweeps.execution.inputs import Inputs, data_key
from sweeps.execution.placement import Placement, place
from sweeps.execution.ray_session import ray_session
from sweeps.execution.resources import Hardware
from sweeps.planning.search import plan
from sweeps.spec.spec import Spec
from sweeps.store.journal import Journal
from sweeps.store.trials import Trial

_LISTED = 10
_TIMED = 4  # configurations of each role and method
_FIXED_SECONDS = {"ray": 15, "in-process": 6}  # imports, Ray, MLflow and the report


def describe(spec: Spec, out: Path | str | None, address: str | None) -> list[str]:
    """Prepares the data and times a few short trials here. It writes no result."""
    inputs = Inputs.of(spec, out, address)
    study, options, needs = inputs.resolved.study, inputs.resolved.options, inputs.needs
    planner = inputs.planner(Journal(inputs.folder.journal_file))
    named = takewhile(lambda trial: trial is not None, plan(planner))
    trials = list({trial.key: trial for trial in named if trial}.values())
    missing = {trial.key: len(planner.missing_seeds(trial)) for trial in trials}
    waiting = [trial for trial in trials if missing[trial.key]]
    placement = _placement(inputs, partial(place, inputs, planner, trials, waiting))
    hardware, share = (
        placement.hardware,
        max(map(placement.share, waiting), default=placement.plain),
    )
    slots = max(1, hardware.slots(options, share))
    roles = Counter(trial.role for trial in trials)
    name, several = namer(study, inputs.resolved.spec), len(inputs.digests) > 1
    lines = [
        f"{study.name} in {inputs.folder.place}",
        f"Trials: {len(trials):,} ({roles['candidate']:,} candidates, "
        f"{roles['control']:,} controls)",
        *(f"  {name(t)}" + f" on {t.dataset}" * several for t in trials[:_LISTED]),
        *[f"  and {len(trials) - _LISTED:,} more"] * (len(trials) > _LISTED),
        f"Results: {sum(len(trial.seeds) for trial in trials):,}, "
        f"of which {sum(missing.values()):,} are still to run",
    ]
    unpicked = 0  # trials of a search that depend on results to come
    if study.searched and any(trial.racing for trial in waiting):
        unpicked = max(0, options.trials * len(inputs.digests) - len(trials))
        slots = min(slots, options.parallel)
        lines.append(
            f"The search picks up to {unpicked:,} more trials, then confirms its finalists"
        )

    gpu_share = f" and {share.gpu:g} of a GPU" * bool(share.gpu)
    found = f"{hardware.cpus:,} cores and {hardware.gpus:,} GPUs"
    lines.append(f"Resources: {slots:,} trials at a time, each on a core{gpu_share}, of {found}")
    memory = (
        f"Memory: {_readable(needs.worker)} a trial, and {_readable(needs.shared)} of data a node"
    )
    if not inputs.address:
        whole = psutil.Process().memory_info().rss + needs.shared + slots * needs.worker
        memory += f"; {_readable(whole)} in all"
    lines.append(memory + f"; {_readable(needs.on_gpu)} a trial on its GPU" * bool(share.gpu))

    if waiting:
        device = "cuda" if placement.on_gpu and torch.cuda.is_available() else "cpu"
        groups = defaultdict(list)
        for trial in waiting:
            groups[trial.role, trial.config.method].append(trial)
        pace = {
            kind: _seconds_per_seed(inputs, own, placement, device) for kind, own in groups.items()
        }
        seconds = sum(pace[t.role, t.config.method] * missing[t.key] for t in waiting)
        seconds += unpicked * fmean(
            [own for (role, _), own in pace.items() if role == "candidate"] or [0]
        )
        fixed = _FIXED_SECONDS[options.executor]
        wall = timedelta(seconds=fixed + ceil(seconds / min(slots, len(waiting))))
        scope = " before the finalists" * bool(unpicked)
        lines.append(f"Time: about {wall}{scope}, from short trials on this machine's {device}")
    return [printable(line) for line in lines]


def _placement(inputs: Inputs, placed_on: Callable[[Hardware], Placement]) -> Placement:
    options, needs = inputs.resolved.options, inputs.needs
    if not inputs.address:
        return placed_on(Hardware.local(options, needs))
    with ray_session(inputs.address, options, needs) as (hardware, _):
        if hardware.gpus:
            return placed_on(hardware)
    share = hardware.share(options, needs)  # a dry run asks no autoscaler for a GPU
    return Placement(hardware, share, share)


def _seconds_per_seed(
    inputs: Inputs, trials: list[Trial], placement: Placement, device: str
) -> float:
    """The mean of a few of `trials`. Those that are placed on a GPU are timed on `device`."""

    shared = [(t.dataset, key) for t in trials for key in method_of(t.config).shared_work(t.config)]
    reused = 1 - len(set(shared)) / len(shared) if shared else 0

    def seconds(trial: Trial) -> float:
        data = inputs.prepared[data_key(trial.dataset, trial.config)]
        own = device if placement.device(trial) == "cuda" else "cpu"
        pace = partial(pace_of, data, trial.config, own, len(trial.seeds))
        alone = pace().seconds
        helped = pace(placement.hardware.shared_cache_bytes).seconds if reused else alone
        return (1 - reused) * alone + reused * helped

    # An odd stride, or the sample would be one column of a grid.
    return fmean(map(seconds, trials[:: ceil(len(trials) / _TIMED) | 1]))


def _readable(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**28 else f"{ceil(size / 2**20)} MiB"
