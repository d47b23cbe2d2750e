"""A sweep's answer in the terminal: the verdict, what to do next, the ranking and statistics."""

from rich.table import Column, Table
from rich.text import Text

from sweeps.analysis.shortlist import shortlist
from sweeps.console import printable
from sweeps.report.commands import next_steps
from sweeps.report.comparison import comparisons
from sweeps.report.presentation import Report
from sweeps.report.printing import output, print_lines, titled
from sweeps.report.tables import cell_text
from sweeps.report.writing import REPORT_FILE

_RANKED = 8
_REASONS = 3


def show(report: Report) -> None:
    """Prints what `sweeps run` ends with."""
    console, results = output(), report.results
    verdicts = {dataset: report.verdict_in_parts(dataset) for dataset in results.datasets}
    for dataset, verdict in verdicts.items():
        _heading(f"{results.title(dataset)}: {report.presentation.question}")
        print_lines(*verdict.answer, *verdict.expected)
        for purpose, command in next_steps(report, dataset):
            print_lines(f"{purpose}:", f"  {command}")
    for table in report.presentation.overview(results):
        console.print("", table)
    for comparison in comparisons(results)[:1]:
        table = titled(comparison.title, *(Column(h, overflow="fold") for h in comparison.headings))
        for row in comparison.rows():
            table.add_row(*(Text(cell.text, "bold" if cell.bold else "") for cell in row))
        console.print("", table)
    for dataset in filter(results.winner, results.datasets):
        console.print("", _ranking(report, dataset))
        _heading("The statistics")
        print_lines(*verdicts[dataset].statistics)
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


def _heading(text: str) -> None:
    output().print("", Text(printable(text), "bold"), sep="\n", soft_wrap=True)


def _ranking(report: Report, dataset: str) -> Table:
    results, metrics = report.results, report.leading_metrics
    table = titled(
        f"{results.title(dataset)}: ranked on validation",
        Column("", justify="right", no_wrap=True),
        Column("configuration"),
        *(Column(report.columns[m].heading, justify="right", max_width=10) for m in metrics),
    )
    for row in shortlist(results, dataset, _RANKED).to_dict("records"):
        table.add_row(
            row["place"],
            printable(row["label"]),
            *(cell_text(row.get(metric), report.columns[metric].number) for metric in metrics),
        )
    return table
