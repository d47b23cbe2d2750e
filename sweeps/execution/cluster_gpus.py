"""A cluster's GPUs: asking an autoscaler for the first, and checking those that are there."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import ray

from ids.errors import InputError
from sweeps.console import say
from sweeps.execution.gpu_check import ANSWER_SECONDS, GpuReport, Sample, check
from sweeps.execution.memory import Needs
from sweeps.execution.resources import SMALLEST_SHARE, Hardware, Share, gpu_setting
from sweeps.spec.options import SweepOptions
from sweeps.spec.plugins import Plugin

# Ray has no public way to tell whether a GPU can ever come.
_WAIT_MINUTES = 15
_HEAD_START_SECONDS = 15  # three rounds of an autoscaler


def await_gpu(hardware: Hardware, options: SweepOptions, needs: Needs) -> Hardware:
    """Asks for a node with a GPU. `auto` does so only on an empty cluster, and takes any node."""
    insisting = gpu_setting(options)
    if hardware.gpus or (hardware.cpus and not insisting):
        return hardware
    if insisting:
        say(f"The cluster has no GPU: waiting up to {_WAIT_MINUTES} minutes for a node with one.")
    else:
        say("The cluster has no worker: waiting for a node, with a GPU if there is such a one.")
    requests = [ray.util.placement_group([Share(1, needs.worker).resources])]
    try:
        for seconds in count():
            hardware = Hardware.of_cluster(options, needs)
            if hardware.gpus or (hardware.cpus and not insisting):
                break
            if insisting and seconds >= 60 * _WAIT_MINUTES:
                raise InputError(
                    f"{insisting} is set, but the Ray cluster has no GPU, and got none"
                )
            if not insisting and seconds == _HEAD_START_SECONDS:
                requests.append(ray.util.placement_group([Share(0, needs.worker).resources]))
            time.sleep(1)
    finally:
        for request in requests:
            ray.util.remove_placement_group(request)
    return hardware


def check_nodes(
    nodes: Sequence[str], insist: bool, loaded: Sequence[Plugin], samples: list[Sample]
) -> GpuReport:
    """Tries a GPU of each node, and trains on one. With `insist`, it waits for other jobs."""
    remote = ray.remote(num_cpus=0, num_gpus=SMALLEST_SHARE, max_retries=0)(check)
    on = {node: remote.options(label_selector={"ray.io/node-id": node}) for node in nodes}
    asked = {task.remote(loaded, list): node for node, task in on.items()}
    answered, silent = ray.wait(list(asked), num_returns=len(asked), timeout=ANSWER_SECONDS)
    if insist and not answered:
        say("Other jobs hold all of the cluster's GPUs: waiting for one.")
        answered, silent = ray.wait(silent)
    for answer in silent:
        ray.cancel(answer, force=True)
    reports = [_report(answer) for answer in answered]
    if not reports:
        return GpuReport(failure="other jobs hold all of the cluster's GPUs")
    if failed := next((report for report in reports if report.failure), None):
        return failed
    stored = ray.put(samples)
    trained = _report(on[asked[answered[0]]].remote(loaded, partial(ray.get, stored)))
    return replace(trained, free_bytes=min(report.free_bytes for report in reports))


def _report(answer: ray.ObjectRef) -> GpuReport:
    try:
        return ray.get(answer)
    except ray.exceptions.RayError as error:
        return GpuReport(failure=f"the check ended: {str(error).strip().splitlines()[-1]}")
