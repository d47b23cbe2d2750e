"""What the contrastive studies show."""

from dataclasses import replace

from sweeps.analysis import searches
from sweeps.analysis.results import Results
from sweeps.analysis.verdict import beats_the_baseline
from sweeps.methods.contrastive import figures, studies
from sweeps.methods.contrastive.findings import against_controls, findings
from sweeps.methods.contrastive.tables import tables
from sweeps.methods.contrastive.terminal import heatmaps
from sweeps.report.presentation import Chart, Presentation
from sweeps.report.search_figures import of_search
from sweeps.report.tables import Column


def _search_findings(results: Results, dataset: str) -> list[str]:
    return [
        *against_controls(results, dataset),
        *searches.findings(results, dataset),
    ]


_ABOUT = (
    "The detector, Anomal-E, learns without attack labels by telling two altered copies of the "
    "network's graph apart. Each copy is a view, and an augmentation is the way to alter it, such "
    "as dropping N% of the hosts. A pair names the augmentation of the positive view and that of "
    "the negative one. The baseline is the pair that Anomal-E was published with."
)
_AUGMENTATIONS = Presentation(
    "Which pair of augmentations trains the best detector?",
    _ABOUT,
    lambda results, dataset: [beats_the_baseline(results, dataset, "pair")],
    Chart("params.positive", "metrics.f1_gain"),
    "compare",
    figures.of_augmentations,
    findings,
    columns={
        "f1_gain": Column("gain, %", "{:+z.2f}", "how far its test F1 is above the baseline's")
    },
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
    answer=lambda results, dataset: [beats_the_baseline(results, dataset, "pair and rate")],
    chart=Chart("params.rate", "metrics.f1_gain"),
    figures=figures.of_rates,
)
_SEARCH = replace(
    _AUGMENTATIONS,
    question="Which settings give the best detector?",
    about=f"{searches.ABOUT} Each is a detector that learns from benign flows alone.",
    answer=lambda results, dataset: [searches.against_default(results, dataset)],
    chart=Chart("metrics.expected_fpr", "metrics.expected_f1"),
    figures=of_search,
    findings=_search_findings,
    overview=lambda results: [],
)
PRESENTED = (
    (studies.AUGMENTATIONS, _AUGMENTATIONS),
    (studies.RATES, _RATES),
    (studies.SEARCH, _SEARCH),
)
