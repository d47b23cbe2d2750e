"""What a parent run shows in MLflow: the verdict, the report, and the winner and its model."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ids.results import CHOSEN_ON
from ids.storage import Stored
from sweeps.analysis.results import Results, as_chosen
from sweeps.console import printable
from sweeps.report.presentation import Report
from sweeps.store.fingerprint import digest
from sweeps.tracking.runs import ORDER
from sweeps.tracking.tidy import tidy

if TYPE_CHECKING:
    from mlflow import MlflowClient

TIDY_FILE = "results.parquet"  # unlike CSV, it keeps each column's type and each digit
_FILES = ("report.html", "summary.csv", "results.csv", "sweep.yaml", "tests.json")
_FOLDERS = ("figures", "tables")
_NOTE_CHARACTERS = 5000  # MLflow's limit for a tag


def state_of(results: Results) -> str:
    """Changes with any result or winner, but not with the time that they took."""
    tests = results.folder.path / "tests.json"
    return digest(
        results.rows.drop(columns="seconds").to_csv(),
        [results.saved_origin(dataset) for dataset in results.datasets],
        tests.read_text(encoding="utf-8") if tests.exists() else None,
    )


def send_report(client: "MlflowClient", parent: str, report: Report) -> None:
    results, folder = report.results, report.results.folder.path
    with TemporaryDirectory() as scratch:
        tidy(results).to_parquet(table := Path(scratch, TIDY_FILE))
        for path in filter(Path.exists, (table, *(folder / name for name in _FILES))):
            client.log_artifact(parent, str(path))
    for name in _FOLDERS:
        if (folder / name).is_dir():
            client.log_artifacts(parent, str(folder / name), name)
    client.set_tag(parent, "mlflow.note.content", _note(report)[:_NOTE_CHARACTERS])


def send_winners(
    client: "MlflowClient", parent: str, children: dict[str, str], results: Results
) -> None:
    """Gives the parent each winner's settings and metrics, and puts its child first, tie or not.

    With several datasets, each name starts with the dataset's number, as in `2/f1`.
    """
    from mlflow.entities import Metric, Param

    now = round(time.time() * 1000)
    for number, dataset in enumerate(results.datasets, 1):
        if (winner := results.winner(dataset)) is None:
            continue
        row, prefix = results.finished(dataset).iloc[0], f"{number}/" * (len(results.datasets) > 1)
        settings = {"dataset": dataset, "winner": row["name"], **winner.settings}
        client.log_batch(
            parent,
            [Metric(prefix + k, v, now, 0) for k, v in row[results.metrics].dropna().items()],
            [Param(prefix + key, str(v)) for key, v in settings.items() if v is not None],
        )
        client.log_metric(children[winner.key], ORDER, row[CHOSEN_ON] + 1, step=1)


def send_models(client: "MlflowClient", parent: str, results: Results) -> None:
    for path in map(results.folder.best, filter(results.saved_origin, results.datasets)):
        name, saved = path.relative_to(results.folder.path).as_posix(), Stored.read(path)
        with TemporaryDirectory() as scratch:
            if edited := (chosen := as_chosen(saved)).meta["threshold"] != saved.meta["threshold"]:
                chosen.write(Path(scratch, "model"))
            client.log_artifacts(parent, str(Path(scratch, "model") if edited else path), name)


def _note(report: Report) -> str:
    """Indented, so that Markdown shows users' text as text."""
    results = report.results
    blocks = ((results.title(dataset), *report.verdict(dataset)) for dataset in results.datasets)
    return "\n\n".join("\n".join(f"    {printable(line)}" for line in block) for block in blocks)
