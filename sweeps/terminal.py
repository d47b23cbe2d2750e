"""A sweep's answer in the terminal: heatmap, ranking and verdict."""

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sweeps.analysis.grids import Grid, gain_grids
from sweeps.analysis.verdict import verdict
from sweeps.console import printable
from sweeps.figures.canvas import DIVERGING
from sweeps.results import Results

_RANKED = 8
_REASONS = 3


def show_results(results: Results) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 110
    if {"positive", "negative"} <= set(results.varying) and not results.study.searched:
        for grid in gain_grids(results):
            console.print("", _heatmap(grid))
    for dataset in results.datasets:
        console.print("", _ranking(results, dataset), "")
        for line in verdict(results, dataset):
            console.print(printable(line))
    if len(failures := results.failures):
        console.print(f"\n{len(failures):,} of {len(results.rows):,} results failed:", style="red")
        for row in failures.drop_duplicates("reason").head(_REASONS).itertuples():
            console.print(printable(f"  {row.name}, seed {row.seed}: {row.reason}"))
    if results.unfinished:
        console.print(f"\n{results.unfinished:,} results are still to come.")
    console.print(printable(f"Results: {results.folder.path}"), soft_wrap=True, new_line_start=True)


def _titled(title: str, *columns: Column, padding: int) -> Table:
    heading = Text(printable(title), style="bold")
    return Table(
        *columns, title=heading, title_justify="left", box=None, padding=(0, padding, 0, 0)
    )


def _heatmap(grid: Grid) -> Table:
    from matplotlib import colormaps, colors

    headers = (Column(name.replace("-", "\n"), justify="right") for name in grid.gain.columns)
    title = f"{grid.title}: test F1 gain in % (*: beyond seed noise)"
    table = _titled(title, Column("positive \\ neg.", no_wrap=True), *headers, padding=0)
    for row, (positive, gains) in enumerate(grid.gain.iterrows()):
        cells = []
        for column, gain in enumerate(gains.fillna(0)):
            shade = colors.to_hex(colormaps[DIVERGING](0.5 + gain / grid.reach / 2))
            ink = "#ffffff" if abs(gain) > 0.6 * grid.reach else "#000000"
            text = grid.cell(row, column)
            cells.append(Text(f"{text + ' ' * (text[-1:] != '*'):>6}", style=f"{ink} on {shade}"))
        table.add_row(printable(positive), *cells)
    return table


def _ranking(results: Results, dataset: str) -> Table:
    metrics = results.study.method.columns
    candidates, controls = results.finished(dataset), results.finished(dataset, "control")
    baselines = {results.trials[key].baseline for key in candidates["trial"][:1]}
    table = _titled(
        f"{results.title(dataset)}: ranked on validation",
        Column("", justify="right"),
        Column("configuration"),
        *(Column(metric, justify="right", no_wrap=True) for metric in metrics),
        padding=2,
    )

    def add(place: str, row: pd.Series) -> None:
        name = printable(row["name"]) + " (baseline)" * (row["trial"] in baselines)
        table.add_row(
            place, name, *(_number(row.get(metric), metric, results) for metric in metrics)
        )

    for place, (_, row) in enumerate(candidates.iterrows(), start=1):
        if place <= _RANKED or row["trial"] in baselines:
            add(str(place), row)
    for _, row in controls.head(_RANKED).iterrows():
        add("control", row)
    return table


def _number(value: float | None, metric: str, results: Results) -> str:
    if value is None or pd.isna(value):
        return ""
    if metric == results.study.method.effect.column:
        return f"{value:+.2f}"
    return (
        f"{value:.3f}" if "f1" in metric or "auc" in metric else f"{value:,.2f}".removesuffix(".00")
    )
