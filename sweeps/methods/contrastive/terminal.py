"""The heatmap in the terminal."""

from rich.table import Column, Table
from rich.text import Text

from sweeps.analysis.results import Results
from sweeps.console import printable
from sweeps.methods.contrastive.grids import Grid, gain_grids
from sweeps.report.canvas import DIVERGING
from sweeps.report.printing import titled


def heatmaps(results: Results) -> list[Table]:
    if not {"positive", "negative"} <= set(results.varying):
        return []
    return [_heatmap(grid) for grid in gain_grids(results)]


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
            aligned = text if text.endswith("*") else f"{text} "
            cells.append(Text(f"{aligned:>6}", style=f"{ink} on {shade}"))
        table.add_row(printable(positive), *cells)
    return table
