"""Checks every method on the GPU against the CPU, and prints their speeds. It needs no Ray."""

import argparse
import sys
from statistics import fmean

import pandas as pd

from ids import training
from ids.devices import free_gpu_bytes
from ids.errors import GpuUnusable, InputError
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.flows.table import FlowTable
from ids.gpu_comparison import Finding, compare
from ids.method import METHODS, SEQUENCE_METHODS, method_named

_SEEDS = 5  # as in a sweep
_LEGEND = """
Seconds are for one seed at the method's defaults, on one core, extrapolated from short runs.
A sweep runs a trial on every core, so a GPU must be many times faster than one core to pay.
The loss is of a short run. The GPU draws other random numbers, so its own differs a little."""


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status: 1 if a method fails, and 2 for bad input or no usable GPU."""
    parser = argparse.ArgumentParser(prog="python -m ids.check_gpu", description=__doc__)
    parser.add_argument("data", nargs="?", help="labelled flows; default: simulated traffic")
    data = parser.parse_args(arguments).data
    try:
        print(f"The GPU has {free_gpu_bytes() / 2**30:,.1f} GiB free.\n", flush=True)
        table = read_flows(data or Traffic().frame())
        rows = [{"method": name} | _row(name, [table]) for name in METHODS]
        rows += [
            {"method": f"{name}, replay"} | _row(name, [table] * 2) for name in SEQUENCE_METHODS
        ]
    except (GpuUnusable, InputError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    shown = pd.DataFrame(rows).fillna("")
    print(shown[[*shown.columns.drop("check"), "check"]].to_string(index=False), _LEGEND, sep="\n")
    return int(shown["check"].str.startswith("failed").any())


def _row(name: str, tables: list[FlowTable]) -> dict[str, str]:
    method = method_named(name, in_sequence=len(tables) > 1)
    config = method.settings(method=name)
    if not method.uses_gpu(config):
        return {"check": "runs on the CPU only"}
    return _cells(compare(training.prepare(tables, config), config, _SEEDS))


def _cells(found: Finding) -> dict[str, str]:
    cells = {"check": f"failed: {found.failure}" if found.failure else "agrees"}
    for device, run in (("CPU", found.cpu), ("GPU", found.gpu)):
        if run:
            cells[f"{device} loss"] = f"{fmean(run.values):.4g}"
            cells[f"{device} seconds"] = f"{run.pace.seconds:.3g}"
    if found.cpu and found.gpu:
        cells["speed-up"] = f"{found.cpu.pace.seconds / found.gpu.pace.seconds:.1f}"
    return cells


if __name__ == "__main__":
    sys.exit(main())
