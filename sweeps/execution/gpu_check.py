"""The check before a sweep, in a process of its own: a broken GPU can crash or spoil one."""

import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import Any

from ids.devices import free_gpu_bytes
from ids.errors import GpuUnusable
from ids.gpu_comparison import Finding, compare
from ids.settings import Settings
from sweeps.execution.local_ray import same_packages
from sweeps.spec import plugins
from sweeps.spec.plugins import Plugin

ANSWER_SECONDS = 120
Sample = tuple[Any, Settings, int]  # prepared data, a configuration, and its number of seeds


@dataclass(frozen=True)
class GpuReport:
    free_bytes: int = 0
    findings: list[Finding] = field(default_factory=list)  # one for each sample
    failure: str | None = None  # why nothing can run on the GPU


def check(loaded: Sequence[Plugin], samples: Callable[[], list[Sample]]) -> GpuReport:
    """`samples` is called once the plug-ins are loaded, as unpickling may need them."""
    for plugin in loaded:
        plugins.load(plugin)
    faulthandler.dump_traceback_later(ANSWER_SECONDS, exit=True, file=2)  # a driver can hang
    try:
        free = free_gpu_bytes()
    except GpuUnusable as error:
        return GpuReport(failure=str(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
    return GpuReport(free, [compare(*sample) for sample in samples()])


def check_here(loaded: Sequence[Plugin], samples: list[Sample]) -> GpuReport:
    """Checks this machine's GPUs."""
    with TemporaryFile() as given:
        for part in (loaded, samples):
            pickle.dump(part, given, pickle.HIGHEST_PROTOCOL)
        given.seek(0)
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"import {__name__} as check; check.serve()"],
            env=os.environ | same_packages(),
            stdin=given,
            capture_output=True,
        )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        return GpuReport(
            failure=": ".join([f"the check ended with status {done.returncode}", *said])
        )
    return pickle.loads(done.stdout)


def serve() -> None:
    """The other end of `check_here`."""
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # a plug-in may print
        given = sys.stdin.buffer
        pickle.dump(check(pickle.load(given), lambda: pickle.load(given)), answer)
