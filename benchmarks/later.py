"""Sweeps on each network's earlier file, and scores the winner on its later ones.

    python -m benchmarks.later FOLDER [--study search] [--set KEY=VALUE]... [--out DIR]

FOLDER has a folder for each network, with one file `earlier*` and some `later*`. `--earlier` and
`--later` name those that lie elsewhere. A network's figure is the mean over its later files, and
the last row is the mean over the networks. Notices are the share of files that get the drift
notice: of the later files, and of random ones of the earlier flows that were held out.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import sweeps
from benchmarks.networks import networks, parser_of_networks
from ids.evaluation.metrics import Scores
from ids.flows.split import split_flows
from ids.flows.table import FlowTable

HELD_OUT_SIZES = (10, 100, 1000, 10_000)
FILES_A_SIZE = 10
MANY_FALSE_ALARMS = 0.25


def on_later_file(model: sweeps.Model, table: FlowTable) -> dict[str, float]:
    (ranking,) = Scores.tallied(model.score(table)["score"].to_numpy()).rankings(table.labels)
    return ranking.at(model.trained.threshold) | {"notice": bool(model.drift(table))}


def notices_on_held_out(model: sweeps.Model, earlier: FlowTable) -> float:
    held_out, rng = split_flows(earlier, model.trained.config).held_out, np.random.default_rng(0)
    files = (
        earlier.take(np.sort(rng.permutation(held_out)[: min(size, len(held_out) // 2)]))
        for size in HELD_OUT_SIZES * FILES_A_SIZE
    )
    return float(np.mean([bool(model.drift(file)) for file in files]))


def on_network(study: str, earlier: Path, later: list[Path], out: Path, settings: dict) -> dict:
    store = f"sqlite:///{out.parent}/mlflow.db"
    sweep = sweeps.run_sweep(study, earlier, out=out, tracking_uri=store, **settings)
    winner, model = sweep.summary.iloc[0], sweeps.load_model(out)
    files = pd.DataFrame(on_later_file(model, model.read(path)) for path in later)
    noisy = files[files["fpr"] > MANY_FALSE_ALARMS]
    print(f"{out.name}: {winner['name']}\n{files.round(3).to_string()}", flush=True)
    return {
        "expected F1": winner["expected_f1"],
        "later F1": files["f1"].mean(),
        "error": abs(winner["expected_f1"] - files["f1"].mean()),
        "expected FPR": winner["expected_fpr"],
        "later FPR": files["fpr"].mean(),
        "later notices": files["notice"].mean(),
        "noisy, no notice": (~noisy["notice"]).sum(),
        "held-out notices": notices_on_held_out(model, model.read(earlier)),
    }


def main() -> None:
    parser = parser_of_networks(__doc__)
    parser.add_argument("--study", default="search")
    parser.add_argument("--out", type=Path, help="keeps the sweeps, so that they resume")
    arguments = parser.parse_args()
    logging.getLogger("ids").setLevel(logging.ERROR)
    rows = {}
    with TemporaryDirectory() as scratch:
        for name, earlier, later, settings in networks(arguments):
            out = (arguments.out or Path(scratch)).absolute() / name
            rows[name] = on_network(arguments.study, earlier, later, out, settings)
    table = pd.DataFrame(rows).T
    table.loc[f"mean of {len(rows)}"] = table.mean()
    print(f"\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
