"""The report's tables, by section. A table that the results cannot fill is left out."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeps.analysis.contrastive import kind_table
from sweeps.analysis.lineup import lineup, short_name
from sweeps.folder import file_name
from sweeps.report.published import published
from sweeps.report.tables import Table
from sweeps.results import Results

_LEADERS = 10
_CONTROLS = {
    "raw-flows": "the same detector on the flows' own features, without an encoder",
    "untrained": "the same detector on an encoder that was never trained",
    "known-sources": "flags every source that attacked in training, so it uses labels",
    "pair-ceiling": "the most that one score for each host pair could reach; it reads test labels",
    "finetune": "learns each task and keeps nothing",
    "joint": "retrains on all the flows of all tasks",
}


def sections(results: Results) -> dict[str, list[Table]]:
    makers: dict[str, Callable[[Results, str], Iterator[Table]]] = {
        "published": published,
        "kinds": _kinds,
        "ranking": _ranking,
        "recall": _recall,
        "matrices": _matrices,
    }
    decided = [dataset for dataset in results.datasets if results.winner(dataset)]
    return {
        section: [_of_dataset(t, results, d) for d in decided for t in make(results, d)]
        for section, make in makers.items()
    }


def _of_dataset(table: Table, results: Results, dataset: str) -> Table:
    if len(results.datasets) == 1:
        return table
    suffix = f"-{file_name(dataset)}"
    return replace(
        table, name=table.name + suffix, title=f"{table.title}: {results.title(dataset)}"
    )


def _ranking(results: Results, dataset: str) -> Iterator[Table]:
    rows, method = lineup(results, dataset, _LEADERS), results.study.method
    effect = method.effect.column
    low, high = rows[f"{effect}_low"], rows[f"{effect}_high"]
    rows["95% interval"] = (low.map("{:+.2f}".format) + high.map(" to {:+.2f}".format)).where(
        low.notna()
    )
    rows["name"] += rows["is_baseline"].map({True: " (baseline)", False: ""})
    rows = rows.rename(columns={"tied_with_best": "tied with best"})
    first = ["place", "name", "val_f1", "f1", effect, "95% interval", "tied with best"]
    rest = [c for c in (*method.columns, "recall", "fpr", "recall_at_1pct_fpr") if c not in first]
    yield Table(
        "ranking",
        "Ranked on validation",
        rows.reindex(columns=first + rest).dropna(axis=1, how="all"),
        "Intervals are against each configuration's baseline, and hold for all configurations at "
        "once. summary.csv has every configuration. Controls never win:",
        legend={name: _CONTROLS[name] for name in rows["name"] if name in _CONTROLS},
        row_kinds=list(rows["part"]),
    )


def _kinds(results: Results, dataset: str) -> Iterator[Table]:
    if results.study.searched or not {"positive", "negative"} <= set(results.varying):
        return
    if (kinds := kind_table(results, dataset)).size > 1:
        frame = kinds.add_suffix(" negative").rename_axis(index="positive view").reset_index()
        yield Table("kinds", "Mean F1 gain in % by kind of view", frame, number="{:+.2f}")


def _recall(results: Results, dataset: str) -> Iterator[Table]:
    recall = {
        short_name(row): pd.DataFrame(
            details["recall_by_class"] for details in results.details(results.trials[row["trial"]])
        ).mean()
        for _, row in lineup(results, dataset).iterrows()
    }
    frame = pd.DataFrame(recall)
    if frame.empty:
        return
    classes = pd.DataFrame(p["classes"] for p in results.profiles.get(dataset, [])).sum()
    frame.insert(0, "flows in the data", classes.astype("Int64"))
    frame = frame.sort_values("flows in the data", ascending=False, kind="stable")
    yield Table(
        "recall",
        "Recall by class, on test flows",
        frame.rename_axis("class").reset_index(),
        "A class of few flows has fewer still among the test flows, so its recall is rough.",
        shaded=True,
    )


def _matrices(results: Results, dataset: str) -> Iterator[Table]:
    for _, row in lineup(results, dataset).iterrows():
        seeds = results.details(results.trials[row["trial"]])
        if "f1_matrix" not in seeds[0]:
            return
        tasks = [f"{number}. {name}" for number, name in enumerate(seeds[0]["tasks"], 1)]
        frame = pd.DataFrame(np.mean([details["f1_matrix"] for details in seeds], axis=0))
        frame.columns = pd.Index(f"F1 on {number}" for number in range(1, len(tasks) + 1))
        frame.insert(0, "after learning", tasks)
        yield Table(f"matrix-{short_name(row)}", short_name(row).capitalize(), frame, shaded=True)
