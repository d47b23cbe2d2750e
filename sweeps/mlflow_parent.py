"""What a sweep's parent run shows in MLflow."""

from typing import TYPE_CHECKING

from sweeps.analysis.verdict import verdict
from sweeps.results import Results

if TYPE_CHECKING:
    from mlflow import MlflowClient

_FILES = ("sweep.yaml", "results.csv", "summary.csv", "report.html")


def describe_sweep(client: "MlflowClient", parent: str, results: Results) -> None:
    folder = results.folder.path
    for path in (folder / name for name in _FILES):
        if path.exists():
            client.log_artifact(parent, str(path))
    if (folder / "figures").is_dir():
        client.log_artifacts(parent, str(folder / "figures"), "figures")
    note = "\n\n".join(
        "\n".join(f"    {line}" for line in (results.title(dataset), *verdict(results, dataset)))
        for dataset in results.datasets
    )  # indented, so that Markdown shows users' text as text
    client.set_tag(parent, "mlflow.note.content", note[:5000])
