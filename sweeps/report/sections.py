"""The report's tables, by section. A table that the results cannot fill is left out."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.outlook import conditions_of
from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import short_name, shortlist
from sweeps.report.comparison import comparisons, named_classes
from sweeps.report.presentation import Report, Tables
from sweeps.report.tables import COLUMNS, Column, Table
from sweeps.store.folder import file_name

_LEADERS = 10


def sections(report: Report) -> dict[str, list[Table]]:
    results = report.results
    makers: dict[str, Tables] = {
        "expect": _expectation,
        "results": report.presentation.tables,
        "ranking": lambda _, dataset: _ranking(report, dataset),
        "recall": lambda _, dataset: [*_recall(results, dataset), *named_classes(results, dataset)],
        **{section.name: section.tables for section in report.presentation.sections},
    }
    decided = [dataset for dataset in results.datasets if results.winner(dataset)]
    return {"comparison": comparisons(results)} | {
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


def _expectation(results: Results, dataset: str) -> Iterator[Table]:
    winner = results.winner(dataset)
    if winner and len(conditions := conditions_of(results, winner)):
        yield Table(
            "conditions",
            "The winner under each condition",
            conditions.reset_index(),
            "A condition re-mixes the test flows into files that a detector may meet, and all are "
            "scored at one threshold. The expected F1 and false alarms are their means.",
            columns={"f1": Column("F1"), "fpr": COLUMNS["fpr"]},
            shaded=True,
        )
    if tests := results.tests(dataset):
        rows = [
            {"file": test["name"], "flows": test["flows"]}
            | {
                f"{metric}{end}": value
                for metric, (low, high) in test["intervals"].items()
                for end, value in {"": test["metrics"][metric], " low": low, " high": high}.items()
            }
            for test in tests
        ]
        yield Table(
            "tests",
            "The saved model on the test files",
            pd.DataFrame(rows),
            "Nothing was chosen on these files. Low and high bound 95% of the scores when a file's "
            "host pairs are drawn again.",
        )


def _ranking(report: Report, dataset: str) -> Iterator[Table]:
    rows, effect = shortlist(report.results, dataset, _LEADERS), report.results.study.effect.column
    controls = report.presentation.controls
    low, high = rows[f"{effect}_low"], rows[f"{effect}_high"]
    rows["95% interval"] = (low.map("{:+.2f}".format) + high.map(" to {:+.2f}".format)).where(
        low.notna()
    )
    rows["name"] += rows["is_baseline"].map({True: " (baseline)", False: ""})
    rows = rows.rename(columns={"tied_with_best": "tied with best"})
    first = [
        "place",
        "name",
        CHOSEN_ON,
        "expected_f1",
        "expected_fpr",
        "f1",
        effect,
        "95% interval",
        "tied with best",
    ]
    rest = [
        c
        for c in (
            *report.leading_metrics,
            "val_f1",
            "pr_auc",
            "recall",
            "fpr",
            "recall_at_1pct_fpr",
        )
        if c not in first
    ]
    yield Table(
        "ranking",
        "Ranked on validation",
        rows.reindex(columns=first + rest).dropna(axis=1, how="all"),
        "Intervals are against each configuration's baseline, and hold for all configurations at "
        "once. summary.csv has every configuration."
        + (" Controls are for comparison, and cannot be chosen as the winner:" if controls else ""),
        legend={name: controls[name] for name in rows["name"] if name in controls},
        row_kinds=list(rows["part"]),
        columns=report.columns,
    )


def _recall(results: Results, dataset: str) -> Iterator[Table]:
    recall = {
        short_name(row): pd.DataFrame(
            details["recall_by_class"] for details in results.details(results.trials[row["trial"]])
        ).mean()
        for _, row in shortlist(results, dataset).iterrows()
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
