"""Timing a function or a whole command, and printing a line about it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PROJECT = Path(__file__).parents[1]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of the process and all its descendants, shared pages counted once

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.peak_bytes / 1e9:.2f} GB"


def best_seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    times = []
    for _ in range(repeats + warm_up):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times[warm_up:])


def run_python(folder: Path, *arguments: object, watch: Callable[[], object] = tuple) -> Cost:
    """Runs Python in `folder`, with a cache of its own, calling `watch` now and then."""
    environment = os.environ | {"PYTHONPATH": str(PROJECT), "XDG_CACHE_HOME": str(folder / "cache")}
    log, started, peak = folder / "log.txt", time.perf_counter(), 0
    with log.open("w") as output:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        while True:
            looked = time.perf_counter()
            peak = max(peak, _memory(process))
            watch()
            # Reading page tables is slow, and must not take more than a fiftieth of a core.
            with suppress(psutil.TimeoutExpired):
                status = process.wait(max(0.1, 50 * (time.perf_counter() - looked)))
                break
    if status:
        print(log.read_text(), file=sys.stderr)
        raise subprocess.CalledProcessError(status, command)
    return Cost(time.perf_counter() - started, peak)


def run_sweeps(folder: Path, *arguments: object, **settings: object) -> Cost:
    return run_python(folder, "-m", "sweeps", *arguments, *assignments(settings))


def assignments(settings: dict[str, object]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


def report(work: str, ours: float, **others: float) -> None:
    """One line: our seconds, and each other time with its ratio to ours."""
    compared = ""
    for name, seconds in others.items():
        ratio = f"{seconds / ours:,.0f}" if seconds > 10 * ours else f"{seconds / ours:.2f}"
        compared += f"; {name} {1000 * seconds:,.2f} ms ({ratio}×)"
    print(f"{work:<36}{1000 * ours:>11,.3f} ms{compared}", flush=True)


def _memory(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                memory = member.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
    return total
