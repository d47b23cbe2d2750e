"""How many trials run at a time, and on what share of a GPU."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import joblib
import psutil
import torch

from ids.errors import InputError
from ids.shared_cache import MOST_BYTES
from sweeps.execution.memory import Needs, machine_bytes, refuse_too_large
from sweeps.spec.options import SweepOptions

_MOST_TRIALS_PER_GPU = 8
_PROBE_SECONDS = 120


class Share(NamedTuple):
    """What a trial reserves beside its one core."""

    gpu: float = 0.0
    memory: int = 0

    def times(self, factor: int) -> "Share":
        return Share(min(1.0, self.gpu * factor), self.memory)

    @property
    def resources(self) -> dict[str, float]:
        """Under Ray's names."""
        wanted = {"CPU": 1, "GPU": self.gpu, "memory": self.memory}
        return {name: amount for name, amount in wanted.items() if amount}

    def __str__(self) -> str:
        gpu = f", {self.gpu:g} of a GPU" if self.gpu else ""
        return f"a core{gpu} and {self.memory / 2**30:,.1f} GiB of memory"


@dataclass(frozen=True)
class Hardware:
    cpus: int  # if there are GPUs, only the cores beside them
    gpus: int
    gpu_bytes: int = 0  # of the smallest GPU; 0 if Ray declares GPUs that torch does not find
    node_bytes: int = 0  # of a cluster's largest node
    shared_cache_bytes: int = 0  # of the object store, for work that trials share

    @classmethod
    def local(cls, options: SweepOptions, needs: Needs) -> "Hardware":
        """The cores that this process may use and has memory for, and its GPUs."""
        memory = min(psutil.virtual_memory().available, machine_bytes())
        fit = (memory - needs.shared) // needs.worker
        cpus = options.workers or max(1, min(joblib.cpu_count(), fit))
        gpus = 0 if options.device == "cpu" else torch.cuda.device_count()
        spare = memory - needs.shared - cpus * needs.worker
        return cls(
            cpus,
            gpus,
            _gpu_bytes() if gpus else 0,
            shared_cache_bytes=_for_shared_cache(spare // 2),
        )

    @classmethod
    def of_cluster(cls, options: SweepOptions, needs: Needs) -> "Hardware":
        import ray

        alive = [node for node in ray.nodes() if node["Alive"]]
        store = min(int(node["Resources"].get("object_store_memory", 0)) for node in alive)
        nodes = [node for node in alive if node["Resources"].get("CPU")]
        with_gpus = [n for n in nodes if n["Resources"].get("GPU") and options.device != "cpu"]
        gpu_sizes = _probe_gpus([node["NodeID"] for node in with_gpus])
        if (asked := _gpu_setting(options)) and not with_gpus:
            raise InputError(f"{asked} is set, but the Ray cluster has no GPU")
        if options.device == "cuda" and 0 in gpu_sizes:
            raise InputError("device=cuda is set, but PyTorch finds no GPU on a node that has one")

        def each(resource: str) -> list[int]:
            return [int(node["Resources"].get(resource, 0)) for node in with_gpus or nodes]

        gpus = sum(each("GPU")) if with_gpus else 0
        largest, cache = max(each("memory"), default=0), _for_shared_cache(store - needs.shared)
        if largest:
            refuse_too_large(needs, largest)
        return cls(sum(each("CPU")), gpus, min(gpu_sizes, default=0), largest, cache)

    def share(self, options: SweepOptions, needs: Needs) -> Share:
        """Ray caps no memory, so shares are sized such that a GPU's or node's trials fit."""
        memory = min(needs.worker, self.node_bytes)
        if not self.gpus or options.gpu_share:
            return Share(max(options.gpu_share, 0.0001) if self.gpus else 0.0, memory)
        fit = self.gpu_bytes // needs.on_gpu if self.gpu_bytes else _MOST_TRIALS_PER_GPU
        # No more to a GPU than its share of the cores, or Ray would pack some and idle the rest.
        together = max(1, min(fit, _MOST_TRIALS_PER_GPU, self.cpus // self.gpus))
        return Share((10_000 // together) / 10_000, memory)  # Ray counts in ten-thousandths

    def slots(self, options: SweepOptions, share: Share) -> int:
        """Trials at a time."""
        on_gpus = self.gpus * int(1 / share.gpu) if share.gpu else self.cpus
        return min(self.cpus, on_gpus, options.workers or self.cpus)


@dataclass(frozen=True)
class Nodes:
    """A cluster as it is now."""

    total: dict[str, float]  # of each resource
    lost: int  # nodes that have died or left so far

    @classmethod
    def now(cls) -> "Nodes":
        import ray

        return cls(ray.cluster_resources(), sum(not node["Alive"] for node in ray.nodes()))


def refuse_missing_gpu(options: SweepOptions) -> None:
    """Asking Ray for a GPU that is not there would hang."""
    if (asked := _gpu_setting(options)) and not torch.cuda.is_available():
        raise InputError(f"{asked} is set, but PyTorch finds no GPU on this machine")


def _for_shared_cache(free: int) -> int:
    """Half: Ray writes objects to disk well before its store is full."""
    return min(max(free // 2, 0), MOST_BYTES)


def _gpu_setting(options: SweepOptions) -> str | None:
    """The setting that insists on a GPU."""
    if options.device == "cuda":
        return "device=cuda"
    return "gpu_share" if options.gpu_share and options.device != "cpu" else None


def _probe_gpus(nodes: list[str]) -> list[int]:
    """A GPU's memory on each node that answers. Other jobs may hold all the GPUs of one."""
    import ray

    probe = ray.remote(num_cpus=0, num_gpus=0.0001)(_gpu_bytes)
    asked = [probe.options(label_selector={"ray.io/node-id": node}).remote() for node in nodes]
    answered, silent = ray.wait(asked, num_returns=len(asked), timeout=_PROBE_SECONDS)
    for answer in silent:
        ray.cancel(answer)
    sizes = []
    for answer in answered:
        with suppress(ray.exceptions.RayError):  # the node was lost meanwhile
            sizes.append(ray.get(answer))
    return sizes


def _gpu_bytes() -> int:
    gpus = range(torch.cuda.device_count())
    return min((torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus), default=0)
