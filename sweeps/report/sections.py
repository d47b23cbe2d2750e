"""The report's tables, by section. A table that the results cannot fill is left out."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from sweeps.analysis.outlook import conditions_of
from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import short_name, shortlist
from sweeps.report.comparison import comparisons, named_classes
from sweeps.report.presentation import Report, Tables
from sweeps.report.tables import COLUMNS, Column, Table
from sweeps.store.folder import file_name

_PLACES = {
    "control": "a yardstick that is run for comparison, and cannot be chosen as the winner",
    "dropped": "the search tried it with few seeds, and did not take it to the final",
    "failed": "one of its seeds failed, so it cannot win",
    "unfinished": "some of its seeds are still to run",
}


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
    begun = list(results.summary["dataset"].unique())  # a ranking needs no winner
    return {"comparison": comparisons(results)} | {
        section: [
            _of_dataset(t, results, d)
            for d in (begun if section == "ranking" else decided)
            for t in make(results, d)
        ]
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
            "Tomorrow's traffic will not be mixed like today's. So the test flows are mixed again "
            "in these ways, called conditions, and the expected F1 and false alarms are the means.",
            columns={"f1": Column("F1"), "fpr": replace(COLUMNS["fpr"], meaning="")},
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
    """Every configuration: the finished candidates, the winner's controls, and then all others."""
    results, effect = report.results, report.results.study.effect
    rows = shortlist(results, dataset, len(results.summary))
    others = results.summary[results.summary["dataset"] == dataset]
    others = others[~others["trial"].isin(rows["trial"])]
    status = others["status"].map({"failed": "failed", "pruned": "dropped", "ok": "unfinished"})
    place = status.mask((others["role"] == "control") & (status == "unfinished"), "control")
    rows = pd.concat(
        [rows, others.assign(place=place, label=others["name"], part="")], ignore_index=True
    )
    columns, shown = report.columns, []
    for metric in report.leading_metrics:
        shown.append(metric)
        if metric in (results.compared_on, effect.column) and f"{metric}_low" in rows:
            shown.append(interval := f"{metric}_interval")
            rows[interval] = _intervals(rows, metric, columns[metric].number)
            columns[interval] = Column(f"{columns[metric].heading.partition(',')[0]}, 95% interval")
    columns["tied_with_best"] = Column(
        "tied with the best", meaning="within seed noise of the best on the test flows"
    )
    frame = rows.assign(name=rows["label"]).reindex(
        columns=["place", "name", *shown, "tied_with_best"]
    )
    words = {**report.presentation.controls, **_PLACES}
    note = (
        "An interval shows how far a mean could move with other seeds. summary.csv has further "
        "metrics."
    )
    if not results.chooses_on_test:
        note = (
            f"The ranking reads no test flow, so a lower row may have a higher test score. {note}"
        )
    yield Table(
        "ranking",
        "Ranked on the validation flows",
        frame.dropna(axis=1, how="all"),
        note,
        legend={word: words[word] for word in words if word in {*rows["name"], *rows["place"]}},
        row_kinds=list(rows["part"]),
        columns=columns,
        sortable=True,
    )


def _intervals(rows: pd.DataFrame, metric: str, number: str) -> pd.Series:
    low, high = rows[f"{metric}_low"].astype(float), rows[f"{metric}_high"].astype(float)
    if metric in COLUMNS:  # an F1, and not a difference of two
        low, high = low.clip(0, 1), high.clip(0, 1)
    return (low.map(number.format) + " to " + high.map(number.format)).where(low.notna())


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
        "The share of each attack class that is flagged, on test flows",
        frame.rename_axis("class").reset_index(),
        "A class of few flows has fewer still among the test flows, so its share is rough.",
        shaded=True,
    )
