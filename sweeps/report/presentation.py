"""What a study shows of its results. The report is handed it, and knows no study itself."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import rich.table

from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.verdict import verdict
from sweeps.report.tables import COLUMNS, Column, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tables = Callable[[Results, str], Iterable[Table]]  # of one dataset


@dataclass(frozen=True)
class Section:
    """A part of the page that only some studies have."""

    name: str
    title: str
    note: str
    tables: Tables


@dataclass(frozen=True)
class Presentation:
    question: str
    figures: Callable[[Results], dict[str, "Figure"]]  # by file name, the main one first
    findings: Callable[[Results, str], list[str]]  # on one dataset, after the common verdict
    columns: Mapping[str, Column]  # the metrics that only this method has
    controls: Mapping[str, str]  # what each one is
    curves: Mapping[str, str]  # the axis label of each training curve
    epoch_label: str
    paper_leaks: str  # what the published protocol gives away
    tables: Tables  # shown below the figures
    sections: tuple[Section, ...] = ()
    overview: Callable[[Results], list[rich.table.Table]] = lambda results: []  # for the terminal


@dataclass(frozen=True)
class Report:
    results: Results
    presentation: Presentation

    @property
    def columns(self) -> dict[str, Column]:
        """How each column of a table is headed and written."""
        return COLUMNS | dict(self.presentation.columns)

    @property
    def leading_metrics(self) -> list[str]:
        """The columns of a short ranking."""
        return [CHOSEN_ON, "expected_f1", "expected_fpr", "f1", *self.presentation.columns]

    def verdict(self, dataset: str) -> list[str]:
        lines, study = verdict(self.results, dataset), self.results.study
        if winner := self.results.winner(dataset):
            if winner.settings["method"] == study.method or not study.baseline:
                lines += self.presentation.findings(self.results, dataset)
            if winner.settings["protocol"] == "paper":
                lines.append(f"The published protocol flatters: {self.presentation.paper_leaks}.")
        return lines
