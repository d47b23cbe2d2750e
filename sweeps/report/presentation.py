"""What a study shows of its results. The report is handed it, and knows no study itself."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import rich.table

from ids.results import CHOSEN_ON
from sweeps.analysis.outlook import outlook, unfit
from sweeps.analysis.results import Results
from sweeps.analysis.verdict import no_winner, statistics, the_winner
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
class Chart:
    """MLflow's scatter chart for a study's question. Each axis is `params.KEY` or `metrics.KEY`."""

    x: str
    y: str
    runs: str = "tags.role = 'candidate'"  # which of the finished ones its view shows


@dataclass(frozen=True)
class Verdict:
    answer: list[str]  # to the study's question, in plain words
    expected: list[str]  # of the winner, in use
    statistics: list[str]


@dataclass(frozen=True)
class Presentation:
    question: str
    about: str  # what the study does, in a paragraph that explains its own terms
    answer: Callable[[Results, str], list[str]]  # on one dataset that has a winner
    chart: Chart
    alone: str  # the study that trains one of its configurations, and as little else as can be
    figures: Callable[[Results], dict[str, "Figure"]]  # by file name, the main one first
    findings: Callable[[Results, str], list[str]]  # on one dataset, among the statistics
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
        study = self.results.study
        # A search is compared with its default configuration, not with each finalist's baseline.
        unused = study.effect.column if study.search and study.baseline else None
        own = (column for column in self.presentation.columns if column != unused)
        return [CHOSEN_ON, "expected_f1", "expected_fpr", "f1", *own]

    def verdict(self, dataset: str) -> list[str]:
        parts = self.verdict_in_parts(dataset)
        return [*parts.answer, *parts.expected, *parts.statistics]

    def verdict_in_parts(self, dataset: str) -> Verdict:
        results, presentation, study = self.results, self.presentation, self.results.study
        if (winner := results.winner(dataset)) is None:
            return Verdict(no_winner(results, dataset), [], [])
        answer = [
            *unfit(results, dataset),
            *presentation.answer(results, dataset),
            the_winner(results, dataset),
        ]
        if results.unfinished:
            answer[0] = f"So far: {answer[0]}"
        details = statistics(results, dataset)
        if winner.settings["method"] == study.method or not study.baseline:
            details += presentation.findings(results, dataset)
        if results.chooses_on_test:
            details.append(f"The published protocol flatters: {presentation.paper_leaks}.")
        return Verdict(answer, outlook(results, dataset), details)
