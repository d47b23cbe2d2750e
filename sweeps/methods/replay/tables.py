"""The paper's figures beside ours, and the score on every task after learning each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import short_name, shortlist
from sweeps.report.tables import Table

# stage, our configuration and step, and the scores on CIC-IDS2017 and on UNSW-NB15
_REPLAY = (
    ("after the first task", "finetune", 0, (99.0, None)),
    ("fine-tuned", "finetune", -1, (44.0, 94.0)),
    ("with replay", "paper", -1, (88.0, None)),
)


def published(results: Results, dataset: str) -> Iterator[Table]:
    if not (flows := results.flows_as_published(dataset, ["CICFlowMeter", "UNSW-NB15"])):
        return
    shown = shortlist(results, dataset).set_index("name")["trial"]
    winner = results.winner(dataset)
    keys = {"finetune": shown.get("finetune"), "paper": winner and winner.baseline}
    rows = []
    for stage, ours, step, theirs in _REPLAY:
        if not (seeds := keys[ours] and results.details(results.trials[keys[ours]])):
            return
        f1, accuracy = (
            100 * np.mean([details[f"{metric}_matrix"][step] for details in seeds], axis=0)
            for metric in ("f1", "accuracy")
        )
        for task, name in enumerate(("CIC-IDS2017", "UNSW-NB15")):
            rows.append((stage, name, theirs[task], f1[task], accuracy[task]))
    columns = ["stage", "on", "published, %", "our macro F1, %", "our accuracy, %"]
    yield Table(
        "published",
        "Published figures beside ours",
        pd.DataFrame(rows, columns=columns),
        "Published by Tran and Park, on 26,554 and 56,000 flows; a blank is a figure that they do "
        f"not state. Ours are on {flows[0]:,} and {flows[1]:,} flows, and replay with their "
        "sampler and α at the winner's buffer size.",
        "{:.1f}",
    )


def matrices(results: Results, dataset: str) -> Iterator[Table]:
    for _, row in shortlist(results, dataset).iterrows():
        seeds = results.details(results.trials[row["trial"]])
        if "f1_matrix" not in seeds[0]:
            return
        tasks = [f"{number}. {name}" for number, name in enumerate(seeds[0]["tasks"], 1)]
        frame = pd.DataFrame(np.mean([details["f1_matrix"] for details in seeds], axis=0))
        frame.columns = pd.Index(f"F1 on {number}" for number in range(1, len(tasks) + 1))
        frame.insert(0, "after learning", tasks)
        yield Table(f"matrix-{short_name(row)}", short_name(row).capitalize(), frame, shaded=True)
