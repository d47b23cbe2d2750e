"""How many trials run at a time, and on what share of a GPU."""

from dataclasses import dataclass
from typing import NamedTuple

import joblib
import psutil
import torch

from ids.errors import InputError
from ids.shared_cache import MOST_BYTES
from sweeps.execution.memory import Needs, machine_bytes, refuse_too_large
from sweeps.spec.options import SweepOptions

SMALLEST_SHARE = 0.0001  # Ray counts in ten-thousandths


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
        gpu = [f"{self.gpu:g} of a GPU"] if self.gpu else []
        memory = [f"{self.memory / 2**30:,.1f} GiB of memory"] if self.memory else []
        *most, last = "a core", *gpu, *memory
        return f"{', '.join(most)} and {last}" if most else last


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int
    gpu_bytes: int = 0  # free on the fullest GPU; 0 unless a check has found that
    node_bytes: int = 0  # the most that a trial reserves on a cluster
    shared_cache_bytes: int = 0  # of the object store, for work that trials share
    cpus_apart: int = 0  # on nodes without a GPU
    gpu_nodes: tuple[str, ...] = ()
    is_cluster: bool = False

    @classmethod
    def local(cls, options: SweepOptions, needs: Needs) -> "Hardware":
        """The cores that this process may use and has memory for, and its GPUs."""
        memory = min(psutil.virtual_memory().available, machine_bytes())
        fit = (memory - needs.shared) // needs.worker
        cpus = options.workers or max(1, min(joblib.cpu_count(), fit))
        gpus = 0 if options.device == "cpu" else torch.cuda.device_count()
        spare = memory - needs.shared - cpus * needs.worker
        return cls(cpus, gpus, shared_cache_bytes=_for_shared_cache(spare // 2))

    @classmethod
    def of_cluster(cls, options: SweepOptions, needs: Needs) -> "Hardware":
        import ray

        def each(resource: str, nodes: list[dict]) -> list[int]:
            return [int(node["Resources"].get(resource, 0)) for node in nodes]

        alive = [node for node in ray.nodes() if node["Alive"]]
        nodes = [node for node in alive if node["Resources"].get("CPU")]
        with_gpus = [n for n in nodes if n["Resources"].get("GPU") and options.device != "cpu"]
        if largest := max(each("memory", nodes), default=0):
            refuse_too_large(needs, largest)
        return cls(
            cpus := sum(each("CPU", nodes)),
            sum(each("GPU", with_gpus)),
            node_bytes=max(each("memory", with_gpus or nodes), default=needs.worker),
            shared_cache_bytes=_for_shared_cache(
                min(each("object_store_memory", alive)) - needs.shared
            ),
            cpus_apart=cpus - sum(each("CPU", with_gpus)),
            gpu_nodes=tuple(node["NodeID"] for node in with_gpus),
            is_cluster=True,
        )

    def share(self, options: SweepOptions, needs: Needs) -> Share:
        """Of a trial on a GPU, if there is one. Ray caps no memory, so it is sized to fit."""
        memory = min(needs.worker, self.node_bytes)
        if not self.gpus or options.gpu_share:
            return Share(max(options.gpu_share, SMALLEST_SHARE) if self.gpus else 0.0, memory)
        # No more to a GPU than its share of the cores, or Ray would pack some and idle the rest.
        cores = (self.cpus - self.cpus_apart) // self.gpus
        together = max(1, min(self.gpu_bytes // needs.on_gpu, cores))
        return Share((10_000 // together) / 10_000, memory)

    def slots(self, options: SweepOptions, share: Share) -> int:
        """Trials at a time."""
        if options.executor == "in-process":
            return 1
        most = min(self.cpus, options.workers or self.cpus)
        if not share.gpu:
            return most
        return min(most, self.cpus - self.cpus_apart, self.gpus * int(1 / share.gpu))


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
    if (asked := gpu_setting(options)) and not torch.cuda.device_count():
        raise InputError(f"{asked} is set, but PyTorch finds no GPU on this machine")


def _for_shared_cache(free: int) -> int:
    """Half: Ray writes objects to disk well before its store is full."""
    return min(max(free // 2, 0), MOST_BYTES)


def gpu_setting(options: SweepOptions) -> str | None:
    """The setting that insists on a GPU."""
    if options.device == "cuda":
        return "device=cuda"
    return "gpu_share" if options.gpu_share and options.device != "cpu" else None
