"""From a large CSV to a finished short trial, twice: time, memory, and how they grow.

    python -m benchmarks.scale [--shapes cse-cic-tenth cse-cic]

The full size needs 3 GB of disk for its simulated file, and as much for the cache.
"""

import json
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import assignments, parser_for, run_python
from ids.flows.simulate import SHAPES

_ONE_TRIAL = """
import sys, torch
from ids.contrastive.config import ContrastiveConfig
from ids.dataset import prepare
from ids.training import train
from ids.flows.read import read_flows
torch.set_num_threads(1)
config = ContrastiveConfig(positive="drop-nodes", epochs=10)
train(prepare(read_flows(sys.argv[1]), config), config, [0])
"""


def sweep(folder: Path, data: Path, epochs: int) -> str:
    out, first_seen, started = folder / f"out-{epochs}", [], time.perf_counter()
    journal = out / "journal.jsonl"

    def watch() -> None:
        if not first_seen and journal.exists() and journal.read_bytes().endswith(b"\n"):
            first = json.loads(journal.read_bytes().splitlines()[0])["record"]
            since = time.time() - journal.stat().st_mtime
            first_seen.append(time.perf_counter() - started - since - first["seconds"])

    settings = assignments({"pair": "identity/perm-all-edges", "seeds": 1, "epochs": epochs})
    command = ["-m", "sweeps", "run", "augmentations", data, "--out", out, *settings]
    cost = run_python(folder, *command, watch=watch)
    return f"{cost}; training had begun by {first_seen[0]:.0f} s"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["cse-cic-tenth", "cse-cic"])
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        with TemporaryDirectory() as scratch:
            folder, traffic = Path(scratch), replace(SHAPES[shape], seed=arguments.seed)
            data = traffic.write_csv(folder / "flows.csv")
            print(f"simulated {shape} shape: {traffic.flows:,} flows, {traffic.hosts:,} hosts")
            print(f"  a sweep of one pair and its controls: {sweep(folder, data, 5)}", flush=True)
            print(f"  another, on the cached data: {sweep(folder, data, 6)}", flush=True)
            print(
                f"  one trial from Python: {run_python(folder, '-c', _ONE_TRIAL, data)}", flush=True
            )


if __name__ == "__main__":
    main()
