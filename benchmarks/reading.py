"""Time and memory of reading a simulated NetFlow v2 file, against pyarrow's bare parse.

    python -m benchmarks.reading --flows 18893708

The bare parse peaks at about 900 bytes a flow.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow.csv

from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES, Traffic

READERS: dict[str, Callable[[Path], Any]] = {
    "pyarrow.csv.read_csv": pyarrow.csv.read_csv,
    "read_flows": read_flows,
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: int
    flows: int


def measure(reader: str, path: Path) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    flows = len(READERS[reader](path))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(wall, cpu, peak * (1 if sys.platform == "darwin" else 1024), flows)


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that each peak is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def traffic(flows: int) -> Traffic:
    """The stock shape that is nearest in size, with this many flows."""
    nearest = min(SHAPES.values(), key=lambda shape: max(shape.flows / flows, flows / shape.flows))
    return replace(nearest, flows=flows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--flows", type=int, default=SHAPES["cse-cic-tenth"].flows)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    parser.add_argument("--file", type=Path, help="read this CSV; it is simulated if absent")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = arguments.file or Path(folder) / "simulated.csv"
        if not path.exists():
            in_fresh_process(traffic(arguments.flows).write_csv, path)
        rounds = [
            [in_fresh_process(measure, reader, path) for reader in READERS]
            for _ in range(arguments.repeats)
        ]
        bare, ours = (min(costs) for costs in zip(*rounds, strict=True))
        print(f"{path.name}: {ours.flows:,} flows, {path.stat().st_size / 1e9:.2f} GB")
    for reader, cost in zip(READERS, (bare, ours), strict=True):
        print(
            f"{reader:<21} {cost.wall:7.2f} s wall {cost.cpu:7.2f} s CPU "
            f"{cost.peak_bytes / 1e9:6.2f} GB peak"
        )
    print(f"{'ratio':<21} {ours.wall / bare.wall:7.2f} × wall {ours.cpu / bare.cpu:7.2f} × CPU")


if __name__ == "__main__":
    main()
