"""What `compare` and `best` show."""

from dataclasses import replace

from sweeps.analysis import searches
from sweeps.analysis.results import Results
from sweeps.methods.rivals import studies
from sweeps.methods.rivals.findings import findings
from sweeps.report.presentation import Presentation
from sweeps.report.search_figures import of_search
from sweeps.report.tables import COLUMNS, Column


def _search_findings(results: Results, dataset: str) -> list[str]:
    return [*findings(results, dataset), *searches.findings(results, dataset)]


_COMPARE = Presentation(
    "How do the methods compare?",
    lambda results: {},
    findings,
    columns={
        "expected_f1_lead": Column("lead in expected F1, points", "{:+z.2f}"),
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
    figures=of_search,
    findings=_search_findings,
)
PRESENTED = ((studies.COMPARE, _COMPARE), (studies.BEST, _BEST))
