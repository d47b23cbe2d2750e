"""What a sweep's parent run shows in MLflow: the verdict, the report and the winning model."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from sweeps.analysis.results import Results
from sweeps.console import printable
from sweeps.report.presentation import Report
from sweeps.tracking.views import save_views

if TYPE_CHECKING:
    from mlflow import MlflowClient

TIDY_FILE = "results.parquet"  # unlike CSV, it keeps each column's type and each digit
_FILES = ("report.html", "summary.csv", "results.csv", "sweep.yaml")
_FOLDERS = ("figures", "tables")
_NOTE_CHARACTERS = 5000  # MLflow's limit for a tag


def tidy(results: Results) -> pd.DataFrame:
    about = {"sweep": results.folder.path.resolve().name, "study": results.study.name}
    rows = results.rows.assign(**about)[[*about, *results.rows.columns]]
    return rows.astype(dict.fromkeys(rows.columns[rows.dtypes == "object"], "str"))


def describe_sweep(client: "MlflowClient", parent: str, report: Report) -> None:
    results, folder = report.results, report.results.folder.path
    with TemporaryDirectory() as scratch:
        tidy(results).to_parquet(table := Path(scratch, TIDY_FILE))
        for path in filter(Path.exists, (table, *(folder / name for name in _FILES))):
            client.log_artifact(parent, str(path))
    models = map(results.folder.best, filter(results.saved_origin, results.datasets))
    for path in filter(Path.is_dir, (*(folder / name for name in _FOLDERS), *models)):
        client.log_artifacts(parent, str(path), path.relative_to(folder).as_posix())
    client.set_tag(parent, "mlflow.note.content", _note(report)[:_NOTE_CHARACTERS])
    save_views(client, client.get_run(parent).info.experiment_id, report)


def _note(report: Report) -> str:
    """Indented, so that Markdown shows users' text as text."""
    results = report.results
    blocks = ((results.title(dataset), *report.verdict(dataset)) for dataset in results.datasets)
    return "\n\n".join("\n".join(f"    {printable(line)}" for line in block) for block in blocks)
