"""The papers' own figures beside ours, for their datasets under their protocol."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ids.contrastive.config import BASELINE
from sweeps.analysis.lineup import lineup
from sweeps.report.tables import Table
from sweeps.results import Results

_BENCHMARK_RATE = 30
# By a pattern of the download's name: its flows, the baseline's macro F1, and the best gains
_BENCHMARK = {
    "cicids2018v2": (
        18_893_708,
        94.47,
        {("drop-nodes", "perm-all-edges"): 2.2, ("drop-edges", "perm-all-edges"): 2.1},
    ),
    "unswnb15v2": (
        2_390_275,
        91.02,
        {("mask-all-edges", "drop-nodes"): 1.8, ("add-rand-edges", "mask-edges"): 1.8},
    ),
}
# stage, our configuration and step, and the scores on CIC-IDS2017 and on UNSW-NB15
_REPLAY = (
    ("after the first task", "finetune", 0, (99.0, None)),
    ("fine-tuned", "finetune", -1, (44.0, 94.0)),
    ("with replay", "paper", -1, (88.0, None)),
)
_TITLE = "Published figures beside ours"


def published(results: Results, dataset: str) -> Iterator[Table]:
    profiles = results.profiles.get(dataset, [])
    if results.spec.preset != "paper" or results.simulated(dataset):
        return
    formats, flows = [p["format"] for p in profiles], [p["flows"] for p in profiles]
    if not results.study.method.in_sequence and formats == ["NetFlow"]:
        yield from _benchmark(results, dataset, flows[0])
    elif formats == ["CICFlowMeter", "UNSW-NB15"]:
        yield from _replay(results, dataset, flows)


def _benchmark(results: Results, dataset: str, flows: int) -> Iterator[Table]:
    name = re.sub(r"[\W_]", "", dataset.casefold())
    if (found := next((v for pattern, v in _BENCHMARK.items() if pattern in name), None)) is None:
        return
    all_flows, baseline_f1, gains = found
    ours = results.finished(dataset)
    ours = ours[ours["rate"].isin([_BENCHMARK_RATE])]

    def own(pair: tuple[str, ...], column: str) -> float:
        same = (ours["positive"] == pair[0]) & (ours["negative"] == pair[1])
        return next(iter(ours[same][column]), np.nan)

    rows = [("baseline: macro F1, %", baseline_f1, 100 * own(tuple(BASELINE.values()), "f1"))]
    rows += [(f"{' / '.join(p)}: gain, %", gain, own(p, "f1_gain")) for p, gain in gains.items()]
    yield Table(
        "published",
        _TITLE,
        pd.DataFrame(rows, columns=["figure", "published", "ours"]),
        f"Published by Bilot, El Madhoun, Al Agha and Zouaoui (CSNet 2023), at "
        f"N = {_BENCHMARK_RATE}, on a tenth of {all_flows:,} flows. Ours: {flows:,} flows.",
        "{:.2f}",
    )


def _replay(results: Results, dataset: str, flows: list[int]) -> Iterator[Table]:
    shown = lineup(results, dataset).set_index("name")["trial"]
    winner = results.winner(dataset)
    keys = {"finetune": shown.get("finetune"), "paper": winner and winner.baseline}
    rows = []
    for stage, ours, step, theirs in _REPLAY:
        if not (seeds := keys[ours] and results.details(results.trials[keys[ours]])):
            return
        f1, accuracy = (
            100 * np.mean([details[f"{metric}_matrix"][step] for details in seeds], axis=0)
            for metric in ("f1", "accuracy")
        )
        for task, name in enumerate(("CIC-IDS2017", "UNSW-NB15")):
            rows.append((stage, name, theirs[task], f1[task], accuracy[task]))
    columns = ["stage", "on", "published, %", "our macro F1, %", "our accuracy, %"]
    yield Table(
        "published",
        _TITLE,
        pd.DataFrame(rows, columns=columns),
        "Published by Tran and Park, on 26,554 and 56,000 flows; a blank is a figure that they do "
        f"not state. Ours are on {flows[0]:,} and {flows[1]:,} flows, and replay with their "
        "sampler and α at the winner's buffer size.",
        "{:.1f}",
    )
