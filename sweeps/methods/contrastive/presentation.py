"""What the contrastive studies show."""

from dataclasses import replace

from sweeps.analysis import searches
from sweeps.analysis.results import Results
from sweeps.methods.contrastive import figures, studies
from sweeps.methods.contrastive.findings import against_controls, findings
from sweeps.methods.contrastive.tables import tables
from sweeps.methods.contrastive.terminal import heatmaps
from sweeps.report.presentation import Presentation
from sweeps.report.search_figures import of_search
from sweeps.report.tables import Column


def _search_findings(results: Results, dataset: str) -> list[str]:
    return [
        *searches.against_default(results, dataset),
        *against_controls(results, dataset),
        *searches.findings(results, dataset),
    ]


_AUGMENTATIONS = Presentation(
    "Which pair of augmentations trains the best detector?",
    figures.of_augmentations,
    findings,
    columns={"f1_gain": Column("gain, %", "{:+z.2f}")},
    controls={
        "raw-flows": "the same detector on the flows' own features, without an encoder",
        "untrained": "the same detector on an encoder that was never trained",
        "known-sources": "flags every source that attacked in training, so it uses labels",
        "pair-ceiling": "the most that one score for each host pair could reach; it reads test "
        "labels",
    },
    curves={"loss": "training loss"},
    epoch_label="epoch",
    paper_leaks=(
        "categories are encoded with the training labels, and the detector's settings, its "
        "threshold and the winner are chosen on the very flows that they are scored on"
    ),
    tables=tables,
    overview=heatmaps,
)
_RATES = replace(
    _AUGMENTATIONS,
    question="At which rate N do the augmentations work best?",
    figures=figures.of_rates,
)
_SEARCH = replace(
    _AUGMENTATIONS,
    question="Which settings give the best detector?",
    figures=of_search,
    findings=_search_findings,
    overview=lambda results: [],
)
PRESENTED = (
    (studies.AUGMENTATIONS, _AUGMENTATIONS),
    (studies.RATES, _RATES),
    (studies.SEARCH, _SEARCH),
)
