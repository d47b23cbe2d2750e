"""`sweeps run best` with its defaults, against one fit of scikit-learn's 100 extra trees.

    python -m benchmarks.best [FLOWS] [--flows 2000000]

The trees are fitted on all the flows, once encoded, and on one core, as they are by default.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.measuring import best_seconds, in_fresh_process, parser_for, report, run_sweeps
from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES
from ids.flows.space import FeatureSpace


def extra_trees(data: Path) -> float:
    table = read_flows(data)
    features = FeatureSpace.of(table, np.arange(len(table))).transform(table)
    attack = table.require_labels().attack
    return best_seconds(lambda: ExtraTreesClassifier(100).fit(features, attack), 1, warm_up=False)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", nargs="?", type=Path, metavar="FLOWS")
    parser.add_argument("--flows", type=int, default=2_000_000, help="to simulate, without FLOWS")
    arguments = parser.parse_args()
    traffic = replace(SHAPES["unsw"], flows=arguments.flows, seed=arguments.seed)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = (arguments.data or traffic.write_csv(folder / "flows.csv")).resolve()
        trees = in_fresh_process(extra_trees, data)
        cost = run_sweeps(folder, "run", "best", data, "--out=out", device="cpu")
        rows = pd.read_csv(folder / "out" / "results.csv")
    print(rows.groupby("method")["seconds"].agg(runs="size", seconds="sum").round(), f"\n{cost}")
    report("100 extra trees", trees, best=cost.seconds)


if __name__ == "__main__":
    main()
