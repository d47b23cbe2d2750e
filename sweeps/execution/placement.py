"""Which trials run on a GPU. It is decided once, for each dataset and method, and is said."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

from ids.errors import InputError
from ids.gpu_comparison import Finding
from ids.method import METHODS, method_of
from ids.settings import Settings
from sweeps.console import errors, say
from sweeps.execution.gpu_check import GpuReport, Sample, check_here
from sweeps.execution.inputs import Inputs, data_key
from sweeps.execution.resources import Hardware, Share, gpu_setting
from sweeps.planning.planner import Planner
from sweeps.store.trials import Trial

Group = tuple[str, str]  # a dataset and a method: trials that are compared seed by seed
# Short runs are rough, and know nothing of the work that trials on the CPU share.
_WORTH_A_GPU = 1.5
_NAMES = {"cpu": "the CPU", "cuda": "a GPU"}


@dataclass(frozen=True)
class Placement:
    hardware: Hardware
    plain: Share  # of a trial on the CPU
    with_gpu: Share
    on_gpu: frozenset[Group] = frozenset()

    def device(self, trial: Trial) -> str:
        wanted = (trial.dataset, trial.config.method) in self.on_gpu
        return "cuda" if wanted and _uses_gpu(trial.config) else "cpu"

    def share(self, trial: Trial) -> Share:
        return self.with_gpu if self.device(trial) == "cuda" else self.plain


def place(
    inputs: Inputs,
    planner: Planner,
    named: Sequence[Trial],
    waiting: Sequence[Trial],
    hardware: Hardware,
) -> Placement:
    """Of the trials `named` so far, `waiting` are still to run. A cluster must be joined."""
    options = inputs.resolved.options
    earlier, wanted = _earlier_devices(planner, named), _wanting_gpu(inputs, waiting)
    on_gpu: set[Group] = set()
    if options.device != "cpu":
        hardware, on_gpu = _choose(inputs, hardware, wanted, earlier, len(waiting))
    for group in wanted:
        device = "cuda" if group in on_gpu else "cpu"
        for other in earlier[group] - {device}:
            say(
                f"Earlier results of {_name(group)} are from {_NAMES[other]}, and the rest will be "
                f"from {_NAMES[device]}, which draws other random numbers: comparisons mix the two."
            )
    with_gpu = hardware.share(options, inputs.needs)
    # A `gpu_share` that the user has set is every trial's.
    plain = with_gpu if options.gpu_share else Share(0, with_gpu.memory)
    return Placement(hardware, plain, with_gpu, frozenset(on_gpu))


def _choose(
    inputs: Inputs,
    hardware: Hardware,
    wanted: dict[Group, Settings],
    earlier: dict[Group, set[str]],
    trials: int,
) -> tuple[Hardware, set[Group]]:
    """The hardware as the check found it, and the groups that run on its GPUs."""
    options = inputs.resolved.options
    insist = gpu_setting(options) is not None
    staying = [] if insist else [group for group in wanted if earlier[group] == {"cpu"}]
    asking = {group: config for group, config in wanted.items() if group not in staying}
    if hardware.is_cluster and (asking or options.gpu_share):
        from sweeps.execution.cluster_gpus import await_gpu

        hardware = await_gpu(hardware, options, inputs.needs)
    if hardware.gpus:
        for group in staying:
            say(f"{_name(group)} stays on the CPU, as its earlier results are from there.")
    if insist and not asking:
        say("No trial that is left to run can use a GPU, so they run on the CPU.")
    if not (hardware.gpus and asking):
        return hardware, set()

    with errors.status("checking the GPU"):
        report = _check(inputs, hardware, asking)
    if report.failure:
        _without_gpu(options.device, "the sweep", report.failure)
        return hardware, set()
    hardware, on_gpu = replace(hardware, gpu_bytes=report.free_bytes), set()
    at_once = options.parallel if inputs.resolved.study.search else trials
    for group, finding in zip(asking, report.findings, strict=True):
        if finding.failure and finding.cpu:
            _without_gpu(options.device, _name(group), finding.failure)
            continue
        speed = _relative_speed(inputs, hardware, finding, at_once)
        if insist or "cuda" in earlier[group] or speed >= _WORTH_A_GPU:
            on_gpu.add(group)
        where = "the GPU, but for trials that cannot use one" if group in on_gpu else "the CPU"
        timing = f"a GPU should be {speed:.2g} times as fast as the cores alone"
        say(f"{_name(group)} runs on {where}: {timing if speed else 'it could not be timed'}.")
    if options.device == "cuda":  # also what a search comes to later
        on_gpu.update(product(inputs.digests, METHODS))
    return hardware, on_gpu


def _check(inputs: Inputs, hardware: Hardware, asking: dict[Group, Settings]) -> GpuReport:
    options, plugins = inputs.resolved.options, inputs.resolved.plugins
    samples: list[Sample] = [
        (inputs.prepared[data_key(dataset, config)], config, options.seeds)
        for (dataset, _), config in asking.items()
    ]
    if not hardware.is_cluster:
        return check_here(plugins, samples)
    from sweeps.execution.cluster_gpus import check_nodes

    return check_nodes(hardware.gpu_nodes, gpu_setting(options) is not None, plugins, samples)


def _without_gpu(device: str, what: str, reason: str) -> None:
    if device == "cuda":
        raise InputError(f"device=cuda is set, but the GPU fails its check: {reason}")
    say(f"The GPU fails its check, so {what} runs on the CPU: {reason}")


def _relative_speed(inputs: Inputs, hardware: Hardware, finding: Finding, at_once: int) -> float:
    """Of the whole sweep with GPUs to that without; 0 if it is not known."""
    if not (finding.cpu and finding.gpu):
        return 0
    options, cpu, gpu = inputs.resolved.options, finding.cpu.pace, finding.gpu.pace
    without, beside = (
        min(at_once, hardware.slots(options, share))
        for share in (Share(), hardware.share(options, inputs.needs))
    )
    # Processes take turns on a GPU, so only the rest of their work overlaps.
    seconds = max(gpu.seconds / beside, gpu.epochs / min(hardware.gpus, beside))
    return cpu.seconds / without / seconds


def _wanting_gpu(inputs: Inputs, waiting: Sequence[Trial]) -> dict[Group, Settings]:
    """For each group, the first configuration that is still to run and can use a GPU."""
    resolved = inputs.resolved
    ahead = [(trial.dataset, trial.config) for trial in waiting]
    if resolved.study.search:  # which names its trials, and its baseline's, only as it goes
        starts = [each for own in resolved.configs() for each in (own, resolved.baseline(own))]
        ahead += [(dataset, config) for dataset in inputs.digests for config in starts]
    wanted: dict[Group, Settings] = {}
    for dataset, config in ahead:
        if (dataset, config.method) not in wanted and _uses_gpu(config):
            wanted[dataset, config.method] = config
    return wanted


def _earlier_devices(planner: Planner, trials: Sequence[Trial]) -> dict[Group, set[str]]:
    devices: dict[Group, set[str]] = defaultdict(set)
    for trial in trials:
        if (records := planner.records(trial)) and _uses_gpu(trial.config):
            devices[trial.dataset, trial.config.method] |= {
                r.device for r in records if r.device and not r.retry
            }
    return devices


@lru_cache(maxsize=1024)  # the dispatcher asks about the same trials again and again
def _uses_gpu(config: Settings) -> bool:
    return method_of(config).uses_gpu(config)


def _name(group: Group) -> str:
    return "{1} on {0}".format(*group)
