"""The table of a comparison or an ablation, and the tables of methods that name attack classes."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ids.flows.table import BENIGN
from sweeps.analysis.contrasts import contrasts
from sweeps.analysis.results import Results
from sweeps.report.tables import COLUMNS, Column, Table

_MOST_NAMING = 6


def comparisons(results: Results) -> list[Table]:
    """First by the F1 that the study compares on."""
    metrics = dict.fromkeys((results.study.effect.metric, "expected_f1", "f1", "new_classes_f1"))
    return [table for metric in metrics if (table := _comparison(results, metric))]


def _comparison(results: Results, metric: str) -> Table | None:
    cells, reference = contrasts(results, metric)
    if cells.empty or (results.study.baseline and cells["name"].nunique() < 2):
        return None
    names, datasets = (list(cells[key].unique()) for key in ("name", "dataset"))
    others = [name for name in names if name != reference]

    def block(texts: pd.Series, rows: list[str]) -> pd.DataFrame:
        wide = cells.assign(text=texts).pivot(index="name", columns="dataset", values="text")
        return wide.reindex(rows)[datasets].add_prefix("on ")

    means = block(cells.apply(_mean, axis=1), names)
    means.insert(0, "labels", cells.groupby("name")["labels"].first())
    differences = block(cells.apply(_difference, axis=1), others if reference in names else [])
    frame = pd.concat([means, differences.rename(index=lambda name: f"{name} − {reference}")])
    best = cells[
        cells["mean"].round(3) == cells.groupby("dataset")["mean"].transform("max").round(3)
    ]
    seeds = (
        f"Mean ± standard deviation of {results.seeds} seeds" if results.seeds > 1 else "One seed"
    )
    missing = "" if reference in names else f"The reference, {reference}, has failed or not ended. "
    heading = COLUMNS[metric].heading
    return Table(
        "comparison" if metric == results.study.effect.metric else f"comparison-{metric}",
        f"{heading[0].upper()}{heading[1:]}, and its difference from {reference}",
        frame.rename_axis(index="name", columns=None).reset_index(),
        f"{missing}{seeds}; the best is in bold. Differences are in hundredths of F1. Their 95% "
        "intervals hold for a whole column at once, and cover the seeds' noise only. Beside the "
        "labels that it trains on, every method uses the validation labels, for its threshold.",
        columns={"name": COLUMNS["name"], "labels": Column("training labels")}
        | {f"on {dataset}": Column(results.title(dataset)) for dataset in datasets},
        bold={
            (names.index(n), f"on {d}") for n, d in zip(best["name"], best["dataset"], strict=True)
        },
        row_kinds=["baseline" if name == reference else "" for name in frame.index],
    )


def _mean(cell: Any) -> str:
    return f"{cell['mean']:.3f}" + ("" if pd.isna(cell["sd"]) else f" ± {cell['sd']:.3f}")


def _difference(cell: Any) -> str:
    points, low, high = (100 * cell[key] for key in ("difference", "low", "high"))
    if pd.isna(points):
        return ""
    return f"{points:+z.1f}" + ("" if pd.isna(low) else f" ({low:+z.1f} to {high:+z.1f})")


def named_classes(results: Results, dataset: str) -> Iterator[Table]:
    candidates = results.finished(dataset)
    if "class_f1" not in candidates or (naming := candidates.dropna(subset="class_f1")).empty:
        return
    details = {
        name: results.details(results.trials[key])
        for name, key in zip(naming["name"][:_MOST_NAMING], naming["trial"], strict=False)
    }
    f1 = {name: pd.DataFrame(d["f1_by_class"] for d in own).mean() for name, own in details.items()}
    yield Table(
        "classes",
        "F1 of naming each class, on test flows",
        pd.DataFrame(f1).rename_axis("class").reset_index(),
        "A flow counts as right only if it is flagged and its class is named. Means of the seeds.",
        shaded=True,
    )
    name, seeds = next(iter(details.items()))
    counts = pd.concat(pd.DataFrame(own["confusion"]).T for own in seeds).groupby(level=0).sum()
    order = sorted({*counts.index, *counts.columns}, key=lambda each: (each != BENIGN, each))
    counts = counts.reindex([each for each in order if each in counts.index], columns=order)
    yield Table(
        "confusion",
        f"Confusion matrix of {name}",
        counts.fillna(0).astype(int).add_prefix("named ").rename_axis("true class").reset_index(),
        "Test flows, summed over the seeds.",
    )
