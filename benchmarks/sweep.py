"""A whole `sweeps run augmentations`, as wall time a trained epoch, against the model on edges.

    python -m benchmarks.sweep [--shape unsw|cic] [--epochs 4000] [--seeds 5] [--workers N]

The sweep's time has everything in it: start-up, reading, views, detectors, controls, MLflow and the
report. The plain model's has only its training. Both use every core.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.contrastive import CONFIG, CPU, edge_by_edge_epoch
from benchmarks.measuring import report, run_sweeps
from ids.contrastive.data import prepare
from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="unsw")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated traffic")
    parser.add_argument("--epochs", type=int, default=CONFIG.epochs)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=0)
    arguments = parser.parse_args()
    settings = {key: vars(arguments)[key] for key in ("epochs", "seeds", "workers")}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = replace(SHAPES[arguments.shape], seed=arguments.seed).write_csv(folder / "flows.csv")
        plain = edge_by_edge_epoch(prepare(read_flows(data), CONFIG).train.graph(CPU))
        cost = run_sweeps(
            folder, "run", "augmentations", data, "--out=out", device="cpu", **settings
        )
        rows = pd.read_csv(folder / "out" / "results.csv")
    epochs = int(rows.query("role == 'candidate' and status == 'ok'")["epochs"].sum())
    print(f"simulated {arguments.shape} shape, {epochs:,} trained epochs: {cost}")
    report("a trained epoch of the whole sweep", cost.seconds / epochs, plain=plain)


if __name__ == "__main__":
    main()
