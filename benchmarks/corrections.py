"""Trains on each network's earlier file, gives `update` a few labels, and scores the later files.

    python -m benchmarks.corrections FOLDER [--seeds 5] [--set method=combined]...

FOLDER and the other options are those of `benchmarks.later`. One update gets five random false
alarms of the later files, and another five missed attacks; both come from the first file that has
five, or else from the one with most. With --day, one more gets the first later file with a tenth
of its labels, and is judged on the other flows. Changes are in points of macro F1.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

import sweeps
from benchmarks.networks import networks, parser_of_networks
from ids.evaluation.metrics import Ranking
from ids.flows.table import UNLABELLED, FlowTable, Labels
from ids.updating.harm import WorseModel

CORRECTIONS = 5
LABELLED_SHARE = 0.1


def verdicts(model: sweeps.Model, files: list[FlowTable]) -> list[np.ndarray]:
    return [model.verdicts(file)[1] for file in files]


def mean_f1(labels: list[Labels], flagged: list[np.ndarray]) -> float:
    each = (
        Ranking.of(said * 1.0, own.attack, own.benign)
        for own, said in zip(labels, flagged, strict=True)
    )
    return float(np.mean([ranking.at(0.5)["f1"] for ranking in each]))


def corrected(
    model: sweeps.Model, files: list[FlowTable], before: list[np.ndarray], attack: bool, seed: int
) -> dict[str, float]:
    labels = [file.labels for file in files]
    wrong = [
        np.flatnonzero(own.known & (own.attack == attack) & (said != attack))
        for own, said in zip(labels, before, strict=True)
    ]
    index = int(np.argmax([min(len(rows), CORRECTIONS) for rows in wrong]))
    rows = np.random.default_rng(seed).permutation(wrong[index])[:CORRECTIONS]
    if not len(rows):
        return {}
    after = verdicts(model.update(files[index].take(rows)), files)
    kind = "misses" if attack else "alarms"
    return {
        f"{kind}: change": 100 * (mean_f1(labels, after) - mean_f1(labels, before)),
        f"{kind}: right": float(np.mean(after[index][rows] == attack)),
    }


def after_a_day(
    model: sweeps.Model, files: list[FlowTable], before: list[np.ndarray], seed: int
) -> dict[str, float]:
    day, *others = (file.labels for file in files)
    given = np.random.default_rng(seed).random(len(day.attack)) < LABELLED_SHARE
    try:
        updated = model.update(replace(files[0], labels=only(day, given)))
    except WorseModel:
        return {"day: saved": 0}
    labels, after = [only(day, ~given), *others], verdicts(updated, files)
    change = 100 * (mean_f1(labels, after) - mean_f1(labels, before))
    return {"day: saved": 1, "day: change": change}


def only(labels: Labels, kept: np.ndarray) -> Labels:
    classes = pd.Categorical(np.where(kept, labels.classes.astype(str), UNLABELLED))
    return Labels(labels.attack & kept, classes)


def main() -> None:
    parser = parser_of_networks(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--day", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("ids").setLevel(logging.ERROR)
    rows = []
    for name, earlier, later, given in networks(arguments):
        settings = {"method": "combined"} | {key: values[0] for key, values in given.items()}
        for seed in range(arguments.seeds):
            model = sweeps.train(earlier, seed=seed, **settings)
            files = [model.read(path) for path in later]
            before = verdicts(model, files)
            row = {"network": name, "later F1": mean_f1([file.labels for file in files], before)}
            for attack in (False, True):
                row |= corrected(model, files, before, attack, seed)
            rows.append(row | (after_a_day(model, files, before, seed) if arguments.day else {}))
    by_network = pd.DataFrame(rows).groupby("network")
    table = by_network.mean()
    table["worst change"] = by_network.min().filter(regex="s: change").min(axis=1)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
