"""The paper's table of gains, positives by negatives, for figures and the terminal alike."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ids.contrastive.published import PUBLISHED
from sweeps.analysis.results import Results
from sweeps.analysis.slices import slices


@dataclass(frozen=True)
class Grid:
    title: str
    gain: pd.DataFrame
    significant: pd.DataFrame
    winner: tuple[str, str] | None  # its row and column, if it is in this grid
    reach: float = 1.0  # the end of the colour scale, which all grids share

    def cell(self, row: int, column: int) -> str:
        gain = self.gain.iloc[row, column]
        if pd.isna(gain):
            return ""
        mark = "*" if self.significant.iloc[row, column] else ""
        decimals = int(abs(round(gain, 1)) < 10)  # so that ten cells fit a terminal's line
        return (f"{gain:+.{decimals}f}" if round(gain, 1) else "0.0") + mark


def gain_grids(results: Results) -> list[Grid]:
    grids, winners = [], [trial.key for trial in map(results.winner, results.datasets) if trial]
    for title, part in slices(results, ("positive", "negative")):
        cells = part.dropna(subset="positive").set_index(["positive", "negative"])
        if len(cells):
            rows, columns = (_in_published_order(cells.index.unique(level)) for level in (0, 1))
            gain = cells["f1_gain"].unstack().loc[rows, columns]
            marked = cells["significant"].unstack().loc[rows, columns].fillna(False).astype(bool)
            won = cells.index[cells["trial"].isin(winners)]
            grids.append(Grid(title, gain, marked, next(iter(won), None)))
    # At least 1%, so that trifles look pale.
    reach = max(
        (np.nanmax(grid.gain.abs().to_numpy(float), initial=1) for grid in grids), default=1
    )
    return [replace(grid, reach=float(reach)) for grid in grids]


def _in_published_order(names: Collection[str]) -> list[str]:
    return [name for name in PUBLISHED if name in names] + sorted(set(names) - set(PUBLISHED))
