"""Timing a function or a whole command, and printing a line about it."""

import argparse
import os
import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import psutil

PROJECT = Path(__file__).parents[1]
REAL_FLOWS = PROJECT.parent / "shared" / "data"  # where the tests look too


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of the process and all its descendants, shared pages counted once

    def __str__(self) -> str:
        return f"{self.seconds:,.2f} s, {self.peak_bytes / 1e9:.2f} GB"


def parser_for(doc: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    fresh = random.randrange(10**6)
    parser.add_argument(
        "--seed", type=int, default=fresh, help="of the traffic; default: a new one"
    )
    return parser


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that its memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def cost_of(work: Callable[..., object], *arguments: Any) -> Cost:
    """The peak is this whole process's, looked at every 10 ms."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    try:
        work(*arguments)
    finally:
        done.set()
    return Cost(time.perf_counter() - started, max(sizes))


def best_seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    times = []
    for _ in range(repeats + warm_up):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times[warm_up:])


def run_python(
    folder: Path, *arguments: object, watch: Callable[[], object] = tuple, counted: int = 0
) -> Cost:
    """Runs Python in `folder`, with a cache of its own, calling `watch` now and then.

    The memory is that of the process `counted`, if one is given.
    """
    environment = os.environ | {"PYTHONPATH": str(PROJECT), "XDG_CACHE_HOME": str(folder / "cache")}
    log, started, peak = folder / "log.txt", time.perf_counter(), 0
    with log.open("w") as output:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        while True:
            looked = time.perf_counter()
            peak = max(peak, _memory(psutil.Process(counted) if counted else process))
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


def report_growth(small: dict[str, Cost], large: dict[str, Cost]) -> None:
    """A line for each piece of work: its two costs, and their ratios."""
    for work, (few, many) in ((work, (small[work], large[work])) for work in small):
        growth = f"{many.seconds / few.seconds:.1f}×, {many.peak_bytes / few.peak_bytes:.1f}×"
        print(f"{work:<44}{few!s:>20}{many!s:>20}{growth:>14}", flush=True)


def _memory(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                memory = member.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
    return total
