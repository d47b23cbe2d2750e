"""How a saved model scores files of each size, from single flows up.

    python -m benchmarks.file_sizes DATA [--share 0.5] [KEY=VALUE]...

A model is trained on a random share of DATA. The other flows are dealt at random into files of each
size (or cut in order, with --in-order), and the metrics are over all those files' flows together.
"""

import argparse

import numpy as np
import pandas as pd

from ids.flows.table import FlowTable
from sweeps import Model, read_flows, train

SIZES = (1, 10, 100, 1000)


def by_size(model: Model, table: FlowTable, in_order: bool) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for size in (*(size for size in SIZES if size < len(table)), len(table)):
        order = np.arange(len(table)) if in_order else rng.permutation(len(table))
        files = rng.permutation(order[: len(table) // size * size].reshape(-1, size))
        # Side by side, which scores each as if it were alone.
        scores = model.trained.scorer.scores(model.trained.encode(table).apart(list(files)))
        (ranking,) = scores.rankings(table.require_labels().take(files.ravel()))
        at = ranking.metrics(model.trained.threshold)
        rows.append((size, at["f1"], at["recall"], at["fpr"], at["roc_auc"]))
    return pd.DataFrame(rows, columns=["flows a file", "F1", "recall", "FPR", "ROC-AUC"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="of `sweeps.train`")
    parser.add_argument("--share", type=float, default=0.5)
    parser.add_argument("--in-order", action="store_true")
    arguments = parser.parse_intermixed_args()
    flows = read_flows(arguments.data)
    known = np.random.default_rng(0).random(len(flows)) < arguments.share
    own, table = (flows.take(np.flatnonzero(part)) for part in (known, ~known))
    model = train(own, **dict(setting.split("=") for setting in arguments.settings))
    print(f"trained on {len(own):,} flows, with test F1 {model.origin['metrics']['f1']:.3f}")
    measured = by_size(model, table, arguments.in_order)
    print(measured.to_string(index=False, float_format="%.3f"))


if __name__ == "__main__":
    main()
