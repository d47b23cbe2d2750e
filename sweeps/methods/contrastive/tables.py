"""The benchmark's published figures beside ours, and gains by kind of view."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ids.contrastive.published import BASELINE
from sweeps.analysis.results import Results
from sweeps.methods.contrastive.findings import kind_table
from sweeps.report.tables import Table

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


def tables(results: Results, dataset: str) -> Iterator[Table]:
    if flows := results.flows_as_published(dataset, ["NetFlow"]):
        yield from _published(results, dataset, flows[0])
    yield from _kinds(results, dataset)


def _published(results: Results, dataset: str, flows: int) -> Iterator[Table]:
    name = re.sub(r"[\W_]", "", dataset.casefold())
    if (found := next((v for pattern, v in _BENCHMARK.items() if pattern in name), None)) is None:
        return
    all_flows, baseline_f1, gains = found
    ours = results.finished(dataset)
    ours = ours[ours["rate"].fillna(_BENCHMARK_RATE) == _BENCHMARK_RATE]

    def own(pair: tuple[str, ...], column: str) -> float:
        same = (ours["positive"] == pair[0]) & (ours["negative"] == pair[1])
        return next(iter(ours[same][column]), np.nan)

    rows = [("baseline: macro F1, %", baseline_f1, 100 * own(tuple(BASELINE.values()), "f1"))]
    rows += [(f"{' / '.join(p)}: gain, %", gain, own(p, "f1_gain")) for p, gain in gains.items()]
    yield Table(
        "published",
        "Published figures beside ours",
        pd.DataFrame(rows, columns=["figure", "published", "ours"]),
        f"Published by Bilot, El Madhoun, Al Agha and Zouaoui (CSNet 2023), at "
        f"N = {_BENCHMARK_RATE}, on a tenth of {all_flows:,} flows. Ours: {flows:,} flows.",
        "{:.2f}",
    )


def _kinds(results: Results, dataset: str) -> Iterator[Table]:
    if results.study.searched or not {"positive", "negative"} <= set(results.varying):
        return
    if (kinds := kind_table(results, dataset)).size > 1:
        frame = kinds.add_suffix(" negative").rename_axis(index="positive view").reset_index()
        yield Table("kinds", "Mean F1 gain in % by kind of view", frame, number="{:+.2f}")
