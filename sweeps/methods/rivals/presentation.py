"""What `compare` and `best` show."""

from dataclasses import replace

from sweeps.analysis import searches
from sweeps.analysis.results import Results
from sweeps.analysis.verdict import beats_the_baseline
from sweeps.methods.rivals import studies
from sweeps.methods.rivals.findings import on_the_graph, on_the_winner
from sweeps.report.presentation import Chart, Presentation
from sweeps.report.search_figures import of_search
from sweeps.report.tables import COLUMNS, Column


def _search_findings(results: Results, dataset: str) -> list[str]:
    return [on_the_winner(results, dataset), *searches.findings(results, dataset)]


_COMPARE = Presentation(
    "How do the methods compare?",
    "Every method trains on the same flows, and is judged on the same later ones. Some learn from "
    "labelled attacks, and some from benign flows alone. The baseline is the first one listed.",
    lambda results, dataset: [beats_the_baseline(results, dataset, "method")],
    Chart("params.method", "metrics.expected_f1"),
    "compare",
    lambda results: {},
    lambda results, dataset: [on_the_winner(results, dataset)],
    columns={
        "expected_f1_lead": Column(
            "lead, points",
            "{:+z.2f}",
            "how far its expected F1 is above the baseline's, in hundredths",
        ),
        "new_classes_f1": COLUMNS["new_classes_f1"],
    },
    controls={},
    curves={"loss": "training loss"},
    epoch_label="epoch",
    paper_leaks=(
        "Anomal-E's categories are encoded with the training labels, and each threshold and the "
        "winner are chosen on the very flows that they are scored on"
    ),
    tables=lambda results, dataset: [],
)
_BEST = replace(
    _COMPARE,
    question="Which detector should be deployed?",
    about=f"{searches.ABOUT} It tries every method. The default is a plain forest of trees.",
    answer=lambda results, dataset: [
        searches.against_default(results, dataset),
        *on_the_graph(results, dataset),
    ],
    chart=Chart("metrics.expected_fpr", "metrics.expected_f1"),
    figures=of_search,
    findings=_search_findings,
)
PRESENTED = ((studies.COMPARE, _COMPARE), (studies.BEST, _BEST))
