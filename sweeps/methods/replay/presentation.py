"""What the replay studies show."""

from dataclasses import replace

from sweeps.analysis import searches
from sweeps.analysis.results import Results
from sweeps.methods.replay import figures, intervals, studies, tables
from sweeps.methods.replay.findings import describe_front, findings, what_is_enough, which_alpha
from sweeps.report.presentation import Chart, Presentation, Section
from sweeps.report.tables import Column


def _search_findings(results: Results, dataset: str) -> list[str]:
    return [
        *findings(results, dataset),
        searches.against_default(results, dataset),
        describe_front(results, dataset),
        *searches.findings(results, dataset),
    ]


_WITH_FINE_TUNING = "params.strategy != 'joint'"
_MATRICES = Section(
    "matrices",
    "What is kept, task by task",
    "Test macro F1 on every task after learning each. Read down a column to see a task forgotten.",
    tables.matrices,
)
_INTERVALS = Section(
    "retraining",
    "How often to retrain",
    "If the tasks are periods of one network: each is scored whole by the latest model deployed "
    "before it. A figure is the mean over all periods but the first.",
    intervals.table,
)
_BUFFER = Presentation(
    "How large a replay buffer keeps the old tasks?",
    "A model learns the datasets one after another, as tasks, and tends to forget earlier ones. "
    "Replay keeps a small buffer of old flows to train on too: a sampler picks them, and α weighs "
    "the new task against them. The baseline is the published method, with as large a buffer.",
    what_is_enough,
    Chart("metrics.buffer_flows", "metrics.forgetting", _WITH_FINE_TUNING),
    "buffer",
    figures.of_buffer,
    findings,
    columns={
        "f1_lead": Column(
            "lead, points", "{:+z.2f}", "how far its test F1 is above the baseline's, in hundredths"
        ),
        "forgetting": Column(
            "forgetting, points", "{:z.1f}", "the F1 that earlier tasks lost, in hundredths"
        ),
    },
    controls={
        "finetune": "learns each task and keeps nothing",
        "joint": "retrains on all the flows of all tasks",
    },
    curves={"loss": "training loss", "alpha": "α, the new task's weight"},
    epoch_label="epoch, through all tasks",
    paper_leaks=(
        "the winner, the buffer size that is enough and the `influence` sampler's flows are "
        "chosen on the very flows that they are scored on"
    ),
    tables=tables.published,
    sections=(_MATRICES, _INTERVALS),
)
_ALPHA = replace(
    _BUFFER,
    question="How should new flows weigh against replayed ones?",
    figures=figures.of_alpha,
    answer=which_alpha,
    chart=Chart("params.alpha", "metrics.f1"),
)
_SEARCH = replace(
    _BUFFER,
    question="What does each size of replay buffer buy?",
    figures=figures.of_replay_search,
    findings=_search_findings,
)
PRESENTED = ((studies.BUFFER, _BUFFER), (studies.ALPHA, _ALPHA), (studies.SEARCH, _SEARCH))
