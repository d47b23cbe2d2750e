"""A whole `sweeps run augmentations`, as wall time a trained epoch, against the model on edges.

    python -m benchmarks.sweep [--shape unsw|cic] [--epochs 4000] [--seeds 5] [--workers N...]

The sweep's time has everything in it: start-up, reading, views, detectors, controls, MLflow and the
report. The plain model's has only its training. Both use every core.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.contrastive import CONFIG, CPU, edge_by_edge_epoch
from benchmarks.measuring import in_fresh_process, parser_for, report, run_sweeps
from ids.contrastive.graph import HostGraph
from ids.dataset import prepare
from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES


def plain_epoch(data: Path) -> float:
    flows = prepare(read_flows(data), CONFIG).training.flows
    return edge_by_edge_epoch(HostGraph.of_flows(flows, CPU))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="unsw")
    parser.add_argument("--epochs", type=int, default=CONFIG.epochs)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, nargs="+", default=[0], help="a sweep for each")
    parser.add_argument("--estimate", action="store_true", help="also print that of --dry-run")
    arguments = parser.parse_args()
    settings = {"epochs": arguments.epochs, "seeds": arguments.seeds, "device": "cpu"}
    with TemporaryDirectory() as scratch:
        data = replace(SHAPES[arguments.shape], seed=arguments.seed).write_csv(
            Path(scratch, "flows.csv")
        )
        others = {"plain": in_fresh_process(plain_epoch, data)}
        for workers in arguments.workers:
            (folder := Path(scratch, str(workers))).mkdir()  # with a cache and a store of its own
            command = partial(run_sweeps, folder, "run", "augmentations", data, workers=workers)
            cost = command("--out=out", **settings)
            rows = pd.read_csv(folder / "out" / "results.csv")
            epochs = int(rows.query("role == 'candidate' and status == 'ok'")["epochs"].sum())
            print(f"simulated {arguments.shape} shape, {epochs:,} trained epochs: {cost}")
            report(f"a trained epoch, workers={workers or 'all'}", cost.seconds / epochs, **others)
            others[f"workers={workers}"] = cost.seconds / epochs
            if arguments.estimate:
                command("--out=other", "--dry-run", **settings)
                print("--dry-run:", (folder / "log.txt").read_text().splitlines()[-1], flush=True)


if __name__ == "__main__":
    main()
