"""The heatmap of F1 gains, and gain against N."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from ids.contrastive.published import BASELINE
from sweeps.analysis.slices import slices
from sweeps.methods.contrastive.grids import Grid, gain_grids
from sweeps.report.canvas import (
    COLOURS,
    DIVERGING,
    PANEL_INCHES,
    TITLE_LETTERS,
    legend_below,
    panels,
    seeds_note,
    series_style,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

from sweeps.analysis.results import Results


def of_augmentations(results: Results) -> dict[str, "Figure"]:
    grids = gain_grids(results)
    if not grids:
        return {}
    rows, columns = grids[0].gain.shape
    width, height = max(5, 2.4 + 0.52 * columns), max(3, 2.1 + 0.42 * rows)
    figure, axes = panels(len(grids), width, height, columns=2)
    for ax, grid in zip(axes, grids, strict=True):
        _heatmap(ax, grid)
    seeds_note(
        figure,
        results.seeds,
        "Circle: the winner. Box: the baseline.\n*: a difference beyond seed noise.",
    )
    return {"heatmap": figure}


def _heatmap(ax: Any, grid: Grid) -> None:
    from matplotlib.patches import Ellipse, Rectangle

    gain = grid.gain.to_numpy(float)
    image = ax.imshow(gain, cmap=DIVERGING, vmin=-grid.reach, vmax=grid.reach, aspect="auto")
    for (row, column), value in np.ndenumerate(gain):
        colour = "white" if abs(value) > 0.6 * grid.reach else "black"
        ax.text(column, row, grid.cell(row, column), ha="center", va="center", color=colour, size=8)
        pair = grid.gain.index[row], grid.gain.columns[column]
        if pair == grid.winner:
            ax.add_patch(
                Ellipse(
                    (column, row), 1, 0.9, fill=False, lw=2.5, ec=COLOURS[1], zorder=3, gid="winner"
                )
            )
        if pair == tuple(BASELINE.values()):
            ax.add_patch(
                Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, lw=2, clip_on=False)
            )
    ax.set_xticks(range(gain.shape[1]), grid.gain.columns, rotation=40, ha="right")
    ax.set_yticks(range(gain.shape[0]), grid.gain.index)
    ax.set(
        title=fill(grid.title, 20 + 4 * gain.shape[1]),
        xlabel="negative view",
        ylabel="positive view",
    )
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.figure.colorbar(image, ax=ax, label="gain in test F1, %", shrink=0.85)


def of_rates(results: Results) -> dict[str, "Figure"]:
    parts = slices(results, ("positive", "negative", "rate"))
    if not parts:
        return {}
    figure, axes = panels(len(parts), PANEL_INCHES, 4.8, columns=2)
    for ax, (title, part) in zip(axes, parts, strict=True):
        pairs = part.sort_values("rate").groupby(["positive", "negative"], sort=True)
        for index, (pair, line) in enumerate(p for p in pairs if p[0] != tuple(BASELINE.values())):
            ax.plot(line["rate"], line["f1_gain"], label=" / ".join(pair), **series_style(index))
        ax.axhline(0, color="grey", lw=1, label="baseline")
        if (margin := (part["f1_gain_high"] - part["f1_gain"]).max()) > 0:
            ax.axhspan(-margin, margin, color="grey", alpha=0.15, lw=0, label="within seed noise")
        ax.set(
            title=fill(title, TITLE_LETTERS),
            xlabel="N, the share of the graph that is changed, %",
            ylabel="test F1 gain over the baseline, %",
        )
        ax.set_xticks(part["rate"].dropna().unique().astype(int))
        legend_below(ax)
    seeds_note(figure, results.seeds)
    return {"rates": figure}
