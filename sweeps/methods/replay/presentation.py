"""What the replay studies show."""

from dataclasses import replace

from sweeps.analysis import searches
from sweeps.analysis.results import Results
from sweeps.methods.replay import figures, intervals, studies, tables
from sweeps.methods.replay.findings import describe_front, findings
from sweeps.report.presentation import Presentation, Section
from sweeps.report.tables import Column


def _search_findings(results: Results, dataset: str) -> list[str]:
    return [
        *findings(results, dataset),
        describe_front(results, dataset),
        *searches.findings(results, dataset),
    ]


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
    figures.of_buffer,
    findings,
    columns={
        "f1_lead": Column("lead, points", "{:+z.2f}"),
        "forgetting": Column("forgetting, points", "{:z.1f}"),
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
    _BUFFER, question="How should new flows weigh against replayed ones?", figures=figures.of_alpha
)
_SEARCH = replace(
    _BUFFER,
    question="What does each size of replay buffer buy?",
    figures=figures.of_replay_search,
    findings=_search_findings,
)
PRESENTED = ((studies.BUFFER, _BUFFER), (studies.ALPHA, _ALPHA), (studies.SEARCH, _SEARCH))
