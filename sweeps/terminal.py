"""A sweep's answer in the terminal: heatmap, ranking and verdict."""

from rich.table import Column, Table
from rich.text import Text

from sweeps.analysis.grids import Grid, gain_grids
from sweeps.analysis.lineup import lineup
from sweeps.analysis.verdict import verdict
from sweeps.console import printable
from sweeps.figures.canvas import DIVERGING
from sweeps.printing import output, print_lines, titled
from sweeps.report import REPORT_FILE
from sweeps.report.tables import cell_text
from sweeps.results import Results

_RANKED = 8
_REASONS = 3


def show_results(results: Results) -> None:
    """Prints what `sweeps run` ends with."""
    console = output()
    if {"positive", "negative"} <= set(results.varying) and not results.study.searched:
        for grid in gain_grids(results):
            console.print("", _heatmap(grid))
    for dataset in results.datasets:
        console.print("", _ranking(results, dataset), "")
        print_lines(*verdict(results, dataset))
    if len(failures := results.failures):
        console.print(f"\n{len(failures):,} of {len(results.rows):,} results failed:", style="red")
        for row in failures.drop_duplicates("reason").head(_REASONS).itertuples():
            console.print(printable(f"  {row.name}, seed {row.seed}: {row.reason}"))
    if results.unfinished:
        console.print(f"\n{results.unfinished:,} results are still to come.")
    models = map(results.folder.best, filter(results.saved_origin, results.datasets))
    print_lines(
        "",
        f"Results: {results.folder.path}",
        f"Report:  {results.folder.path / REPORT_FILE}",
        *(f"Model:   {model}" for model in models),
    )


def _heatmap(grid: Grid) -> Table:
    from matplotlib import colormaps, colors

    headers = (Column(name.replace("-", "\n"), justify="right") for name in grid.gain.columns)
    title = f"{grid.title}: test F1 gain in % (*: beyond seed noise)"
    table = titled(title, Column("positive \\ neg.  ", no_wrap=True), *headers, padding=0)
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
    table = titled(
        f"{results.title(dataset)}: ranked on validation",
        Column("", justify="right"),
        Column("configuration"),
        *(Column(metric, justify="right", no_wrap=True) for metric in metrics),
    )
    for row in lineup(results, dataset, _RANKED).to_dict("records"):
        table.add_row(
            "control" if row["part"] == "control" else str(row["place"]),
            printable(row["name"]) + " (baseline)" * row["is_baseline"],
            *(cell_text(row.get(metric), metric) for metric in metrics),
        )
    return table
