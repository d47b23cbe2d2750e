"""The paper's table of gains, positives by negatives, for figures and the terminal alike."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ids.contrastive.augmentations import PUBLISHED

if TYPE_CHECKING:
    from sweeps.results import Results

MOST_SLICES = 12  # panels that one figure can show; summary.csv has the rest


@dataclass(frozen=True)
class Grid:
    title: str
    gain: pd.DataFrame
    significant: pd.DataFrame

    @property
    def reach(self) -> float:
        """The end of the colour scale. At least 1%, so that trifles look pale."""
        return float(np.nanmax(self.gain.abs().to_numpy(float), initial=1))

    def cell(self, row: int, column: int) -> str:
        gain = self.gain.iloc[row, column]
        if pd.isna(gain):
            return ""
        mark = "*" if self.significant.iloc[row, column] else ""
        decimals = int(abs(round(gain, 1)) < 10)  # so that ten cells fit a terminal's line
        return (f"{gain:+.{decimals}f}" if round(gain, 1) else "0.0") + mark


def slices(results: "Results", shown: Collection[str]) -> list[tuple[str, pd.DataFrame]]:
    """Finished candidates by dataset and by each swept setting that is not among `shown`."""
    others = [key for key in results.varying if key not in shown]
    parts = []
    for dataset in results.datasets:
        # Groups come in the summary's order, so the winner's is first.
        groups = results.finished(dataset).groupby(["dataset", *others], dropna=False, sort=False)
        for values, part in list(groups)[: max(1, MOST_SLICES // len(results.datasets))]:
            held = [f"{k}={v}" for k, v in zip(others, values[1:], strict=True) if pd.notna(v)]
            parts.append((", ".join([results.title(dataset), *held]), part))
    return parts


def gain_grids(results: "Results") -> list[Grid]:
    grids = []
    for title, part in slices(results, ("positive", "negative")):
        cells = part.dropna(subset="positive").set_index(["positive", "negative"])
        if len(cells):
            rows, columns = (_in_published_order(cells.index.unique(level)) for level in (0, 1))
            gain = cells["f1_gain"].unstack().loc[rows, columns]
            marked = cells["significant"].unstack().loc[rows, columns].fillna(False).astype(bool)
            grids.append(Grid(title, gain, marked))
    return grids


def _in_published_order(names: Collection[str]) -> list[str]:
    return [name for name in PUBLISHED if name in names] + sorted(set(names) - set(PUBLISHED))
