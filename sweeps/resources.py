"""How many trials run at a time, and on what share of a GPU."""

from dataclasses import dataclass

import psutil
import torch

from ids.errors import InputError
from sweeps.options import SweepOptions

_WORKER_BYTES = 2**30  # Python, torch and PyG
_CUDA_CONTEXT_BYTES = 2**30  # also covers the views that a worker keeps on the card
_MOST_TRIALS_A_CARD = 8


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int
    card_bytes: int = 0  # of the smallest GPU

    @classmethod
    def local(cls, options: SweepOptions, trial_bytes: int, shared_bytes: int) -> "Hardware":
        """The cores that this process may use and has memory for, and its GPUs."""
        from ray._private.utils import get_num_cpus  # honours container limits

        process = psutil.Process()
        allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else 10**6
        fit = (psutil.virtual_memory().available - shared_bytes) // (trial_bytes + _WORKER_BYTES)
        cpus = options.workers or max(1, min(int(get_num_cpus(True)), allowed, fit))
        gpus = 0 if options.device == "cpu" else torch.cuda.device_count()
        cards = [torch.cuda.get_device_properties(gpu).total_memory for gpu in range(gpus)]
        return cls(cpus, gpus, min(cards, default=0))

    @classmethod
    def of_cluster(cls, options: SweepOptions) -> "Hardware":
        import ray

        found = ray.cluster_resources()
        gpus = 0 if options.device == "cpu" else int(found.get("GPU", 0))
        if options.device == "cuda" and not gpus:
            raise InputError("device=cuda, but the Ray cluster has no GPU")
        probe = ray.remote(num_cpus=0, num_gpus=0.01)(_card_bytes)
        return cls(int(found.get("CPU", 1)), gpus, ray.get(probe.remote()) if gpus else 0)

    def gpu_share(self, options: SweepOptions, trial_bytes: int) -> float:
        """A fraction caps no memory, so it is sized such that a card's trials fit together."""
        if not self.gpus or options.gpu_share:
            return options.gpu_share if self.gpus else 0.0
        fit = self.card_bytes // (2 * trial_bytes + _CUDA_CONTEXT_BYTES)
        # No more to a card than its share of the cores, or Ray would pack some and idle the rest.
        together = max(1, min(fit, _MOST_TRIALS_A_CARD, self.cpus // self.gpus))
        return (10_000 // together) / 10_000  # Ray counts in ten-thousandths


def refuse_missing_gpu(options: SweepOptions) -> None:
    """Asking Ray for a GPU that is not there would hang."""
    asked = "device=cuda" if options.device == "cuda" else "gpu_share" * bool(options.gpu_share)
    if asked and options.device != "cpu" and not torch.cuda.is_available():
        raise InputError(f"{asked} is set, but PyTorch finds no GPU on this machine")


def _card_bytes() -> int:
    return torch.cuda.get_device_properties(0).total_memory if torch.cuda.is_available() else 0
