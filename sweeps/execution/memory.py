"""What a sweep needs of a machine's memory, and whether it is there."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ids.errors import InputError

_WORKER_BYTES = 2**30  # Python, torch and PyG
_DRIVER_BYTES = 2 * 2**30  # with Ray's own processes
_CUDA_CONTEXT_BYTES = 2**30  # also covers a stack of seeds, and the views drawn ahead
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Needs:
    """In bytes."""

    trial: int  # what the largest trial allocates
    dataset: int  # the largest prepared dataset, which a trial on a GPU copies to it
    shared: int  # all of them, once a node

    @property
    def worker(self) -> int:
        return self.trial + _WORKER_BYTES

    @property
    def on_gpu(self) -> int:
        return 2 * (self.trial + self.dataset) + _CUDA_CONTEXT_BYTES


def refuse_too_large(needs: Needs, memory: int | None = None) -> None:
    """`memory` is that of a cluster's largest node; without it, this machine's."""
    memory = memory or machine_bytes() - _DRIVER_BYTES - needs.shared - _WORKER_BYTES
    if needs.trial > max(memory, _WORKER_BYTES):
        raise InputError(
            f"the largest trial needs about {needs.trial / 2**30:,.0f} GiB of memory, and there "
            f"is room for {max(memory, 0) / 2**30:,.0f}: make the model smaller, or take a "
            "`sample` of the flows"
        )


def machine_bytes() -> int:
    """Or its container's limit."""
    limits = [psutil.virtual_memory().total]
    for name in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # no limit is written as "max"
            limits.append(int(Path(name).read_bytes()))
    return min(limits)
