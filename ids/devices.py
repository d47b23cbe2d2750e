"""What a trial may count on of the CPU and of a GPU."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from ids.errors import GpuUnusable


@contextmanager
def one_thread() -> Iterator[None]:
    """As in a worker, so that sums run in the same order and give the same results."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def one_blas_thread() -> AbstractContextManager[object]:
    """For NumPy's products, whose sums then do not depend on the cores."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Not copied on the CPU, though workers share the array and may only read it."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array).to(device)


def free_gpu_bytes() -> int:
    """Runs a kernel on each GPU, and returns the free memory of the fullest.

    Counting them proves nothing: PyTorch counts a GPU that it or the driver is too old for.
    """
    if not torch.cuda.device_count():
        raise GpuUnusable("PyTorch finds no GPU")
    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error, at length
            return min(map(_try_out, range(torch.cuda.device_count())))
    except RuntimeError as error:
        raise GpuUnusable(str(error).strip().splitlines()[0]) from error


def _try_out(gpu: int) -> int:
    torch.ones(2, device=f"cuda:{gpu}").sum().item()
    return torch.cuda.mem_get_info(gpu)[0]
