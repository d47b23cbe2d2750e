"""How a saved model scores files of each size, from single flows up.

    python -m benchmarks.file_sizes DATA [--share 0.5] [KEY=VALUE]...

A model is trained on a random share of DATA. The other flows are dealt at random into files of each
size (or cut in order, with --in-order), and the metrics are over all those files' flows together.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from ids.evaluation.metrics import Ranking
from ids.flows.table import FlowTable
from sweeps import Model, read_flows, train

SIZES = (1, 10, 100, 1000)


def by_size(model: Model, table: FlowTable, in_order: bool, most_files: int) -> pd.DataFrame:
    rng, attack, rows = np.random.default_rng(0), table.require_labels().attack, []
    for size in (*(size for size in SIZES if size < len(table)), len(table)):
        order = np.arange(len(table)) if in_order else rng.permutation(len(table))
        files = rng.permutation(order[: len(table) // size * size].reshape(-1, size))[:most_files]
        scored = pd.concat(model.score(table.take(file)) for file in files)
        truth, flagged = attack[files.ravel()], scored["attack"].to_numpy()
        f1 = Ranking.of(flagged, truth, ~truth).at(0.5)["f1"]
        roc_auc = Ranking.of(scored["score"].to_numpy(), truth, ~truth).roc_auc()
        rows.append((size, f1, roc_auc, flagged.mean()))
    return pd.DataFrame(rows, columns=["flows a file", "F1", "ROC-AUC", "alert rate"])


def with_one_detector(model: Model) -> Model:
    """For comparison: the sweep's own detector, whatever the file's size."""
    return replace(model, trained=replace(model.trained, tiers=model.trained.tiers[:1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="of `sweeps.train`")
    parser.add_argument("--share", type=float, default=0.5)
    parser.add_argument("--in-order", action="store_true")
    parser.add_argument("--files", type=int, default=1000, help="at most, of each size")
    arguments = parser.parse_intermixed_args()
    flows = read_flows(arguments.data)
    known = np.random.default_rng(0).random(len(flows)) < arguments.share
    own, table = (flows.take(np.flatnonzero(part)) for part in (known, ~known))
    model = train(own, **dict(setting.split("=") for setting in arguments.settings))
    print(f"trained on {len(own):,} flows, with test F1 {model.origin['metrics']['f1']:.3f}")
    models = {"as saved": model}
    if model.kind == "contrastive":
        models["with the sweep's detector alone"] = with_one_detector(model)
    for title, each in models.items():
        measured = by_size(each, table, arguments.in_order, arguments.files)
        print(title, measured.to_string(index=False, float_format="%.3f"), sep="\n")


if __name__ == "__main__":
    main()
