"""The figures that every study gets: the best beside the controls, and training curves."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweeps.analysis.shortlist import short_name, shortlist
from sweeps.report.canvas import COLOURS, PANEL_INCHES, TITLE_LETTERS, panels, seeds_note
from sweeps.report.presentation import Report
from sweeps.report.tables import COLUMNS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

from sweeps.analysis.results import Results

_LEADERS = 5
_LOOKS = {
    "winner": (COLOURS[0], "D"),
    "": (COLOURS[4], "o"),
    "baseline": (COLOURS[1], "s"),
    "default": (COLOURS[1], "s"),
    "control": ("#555555", "^"),
}
_DASHES = ("-", "--", ":", "-.")


def of_any_study(report: Report) -> dict[str, "Figure"]:
    results = report.results
    datasets = [dataset for dataset in results.datasets if results.winner(dataset)]
    return _controls(results, datasets) | _curves(report, datasets) if datasets else {}


def _controls(results: Results, datasets: list[str]) -> dict[str, "Figure"]:
    shortlists = [shortlist(results, dataset, _LEADERS) for dataset in datasets]
    metric = results.compared_on
    shortlists = [rows.dropna(subset=metric) for rows in shortlists]
    labels = [[_label(row) for _, row in rows.iterrows()] for rows in shortlists]
    lines = max(len(own) * max(1 + label.count("\n") for label in own) for own in labels)
    height = 1.2 + 0.2 * max(map(len, labels)) + 0.14 * lines
    figure, axes = panels(len(datasets), PANEL_INCHES, height, columns=2)
    for ax, dataset, rows, names in zip(axes, datasets, shortlists, labels, strict=True):
        seeds = results.rows_of(dataset).query("status == 'ok'").groupby("trial")[metric]
        for place, (_, row) in enumerate(rows.iterrows()):
            colour, marker = _LOOKS[row["part"]]
            each = seeds.get_group(row["trial"])
            ax.hlines(
                place, row[f"{metric}_low"], row[f"{metric}_high"], color=colour, lw=5, alpha=0.25
            )
            ax.plot(each, [place] * len(each), "|", color=colour, ms=7)
            ax.plot(row[metric], place, marker, color=colour, ms=7, mec="white")
            # Above its marks and not beside them, so that a long name needs no wide figure.
            ax.annotate(
                names[place],
                (0.01, place),
                (0, 6),
                ax.get_yaxis_transform(),
                "offset points",
                size=8,
                va="bottom",
            )
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
        low, high = seeds.min()[rows["trial"]].min(), seeds.max()[rows["trial"]].max()
        room = 0.1 * (high - low) + 0.002  # few seeds give bands that would dwarf the rest
        ax.set(title=fill(results.title(dataset), TITLE_LETTERS), xlabel=COLUMNS[metric].heading)
        ax.set_ylim(len(rows) - 0.6, -0.9)
        ax.set_xlim(low - room, min(high + room, 1.002))
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.locator_params(axis="x", nbins=5)
        ax.grid(axis="x", color="#eeeeee")
    seeds_note(figure, results.seeds, "Ticks: single seeds.\nBand: the mean's 95% interval.")
    return {"controls": figure}


def _label(row: pd.Series) -> str:
    return fill(f"{row['place']}: {row['label']}", 68, break_on_hyphens=False)


def _curves(report: Report, datasets: list[str]) -> dict[str, "Figure"]:
    results, labels, drawn = report.results, report.presentation.curves, []
    for dataset in datasets:
        rows = [row for _, row in shortlist(results, dataset).iterrows()]
        for curve in labels:
            lines = {short_name(row): _by_seed(results, row["trial"], curve) for row in rows}
            if lines := {name: seeds for name, seeds in lines.items() if not seeds.empty}:
                drawn.append((dataset, curve, lines))
    if not drawn:
        return {}
    figure, axes = panels(len(drawn), PANEL_INCHES, 3, columns=2)
    for ax, (dataset, curve, lines) in zip(axes, drawn, strict=True):
        _draw(ax, lines)
        ax.set(title=fill(results.title(dataset), TITLE_LETTERS), ylabel=labels[curve])
        ax.set_xlabel(report.presentation.epoch_label)
        values = pd.concat(seeds.mean(axis=1) for seeds in lines.values())
        if curve == "loss" and 0 < 100 * values.min() < values.max():
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter("{x:g}")  # the usual one needs mathtext, which is off
    seeds_note(figure, results.seeds, "Band: lowest to highest seed.")
    return {"curves": figure}


def _by_seed(results: Results, key: str, curve: str) -> pd.DataFrame:
    """[steps, seeds]"""
    curves = {s: results.journal.extras(key, s).curves for s in results.trials[key].seeds}
    return pd.DataFrame({seed: dict(own[curve]) for seed, own in curves.items() if curve in own})


def _draw(ax: Any, lines: dict[str, pd.DataFrame]) -> None:
    for index, (name, seeds) in enumerate(lines.items()):
        colour, epochs = COLOURS[index], seeds.index + 1
        ax.plot(epochs, seeds.mean(axis=1), _DASHES[index % 4], color=colour, label=name)
        ax.fill_between(
            epochs, seeds.min(axis=1), seeds.max(axis=1), color=colour, alpha=0.15, lw=0
        )
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend()
