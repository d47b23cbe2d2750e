"""Time of `sweeps score` on a simulated NetFlow v2 file, against pyarrow's bare parse.

    python -m benchmarks.scoring --flows 5000000

Imports and Numba's compilation are left out. Each model is trained on 100,000 simulated flows.
"""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.csv

from benchmarks.measuring import Cost, cost_of, in_fresh_process, parser_for
from ids.flows.simulate import SHAPES, Traffic
from sweeps import train
from sweeps.scoring.score import score

BARE = "pyarrow.csv.read_csv"
MODELS: dict[str, dict[str, Any]] = {
    "forest": {},
    "neighbour": {"detector": "nearest-neighbour"},
    "forest-on-flows": {"sees": "flow", "pooling": "both"},
    "neighbour-on-flows": {"detector": "nearest-neighbour", "sees": "flow", "pooling": "both"},
    "neighbour-on-both": {"detector": "nearest-neighbour", "sees": "both", "pooling": "both"},
    "replay": {"method": "replay", "cut": "class", "tasks": 2},
    "trees": {"method": "trees", "left_out": 0},
    "trees-by-class": {"method": "trees", "left_out": 0, "target": "class"},
    "combined": {"method": "combined", "left_out": 0},
    "e-graphsage": {"method": "e-graphsage", "left_out": 0},
    "fn-gnn": {"method": "fn-gnn", "left_out": 0},
}


def save_model(settings: dict[str, Any], network: Traffic, folder: Path) -> None:
    short = {} if settings.get("method") in ("trees", "combined") else {"epochs": 20}
    train(replace(network, flows=100_000).frame(), **short, **settings).save(folder)


def measure(model: Path | None, path: Path, warm_up: Path, out: str, alerts: str | None) -> Cost:
    def run(data: Path) -> None:
        if model is None:
            pyarrow.csv.read_csv(data)
        else:
            with redirect_stdout(io.StringIO()):
                score(str(model), [str(data)], out, alerts)

    run(warm_up)
    return cost_of(run, path)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--flows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=1, help="the fastest counts")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--format", default="csv", help="of the scores, such as parquet or csv.gz")
    parser.add_argument("--alerts", action="store_true", help="also write alerts")
    arguments = parser.parse_args()
    network = replace(SHAPES["cse-cic-tenth"], flows=arguments.flows, seed=arguments.seed)
    with TemporaryDirectory() as name:
        folder = Path(name)
        path = in_fresh_process(network.write_csv, folder / "simulated.csv")
        warm_up = Traffic(flows=1000).write_csv(folder / "small.csv")
        print(f"{network.flows:,} simulated flows, {path.stat().st_size / 1e9:.2f} GB")
        out = str(folder / f"scores.{arguments.format}")
        alerts = str(folder / "alerts.jsonl") if arguments.alerts else None
        costs = {}
        for title in (BARE, *arguments.models):
            model = None if title == BARE else folder / "model"
            if model:
                in_fresh_process(save_model, MODELS[title], network, model)
            cost = costs[title] = min(
                in_fresh_process(measure, model, path, warm_up, out, alerts)
                for _ in range(arguments.repeats)
            )
            print(f"{title:<24}{cost} ({cost.seconds / costs[BARE].seconds:.1f}×)", flush=True)


if __name__ == "__main__":
    main()
