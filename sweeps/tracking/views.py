"""Saved views for MLflow's UI, whose own first page is one folded row without a metric."""

import json
from typing import TYPE_CHECKING, Any

from sweeps.report.presentation import Report
from sweeps.tracking.mlflow_store import runs_page

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

_VIEW_TAG = "mlflow.sharedViewState."
_ROLES = {"candidates": "candidate", "controls": "control"}


def save_views(client: "MlflowClient", experiment: str, report: Report) -> None:
    results = report.results
    params = ["dataset"] * (len(results.datasets) > 1) + results.varying
    metrics = [f"metrics.`{name}`" for name in (*report.leading_metrics, "recall", "fpr")]
    columns = [*(f"params.`{name}`" for name in params), *metrics]
    for name, role in _ROLES.items():
        state = {
            "searchFilter": f"tags.role = '{role}'",
            "orderByKey": "metrics.`val_f1`",
            "orderByAsc": False,
            "selectedColumns": columns,
            "columnOrder": columns,
            "columnWidths": dict.fromkeys(columns, 140) | dict.fromkeys(metrics, 100),
            "runsHiddenMode": "SHOW_ALL",
            "compareRunSections": [
                {"uuid": "sweep", "name": "Sweep", "display": True, "columns": 1}
            ],
            "compareRunCharts": _charts(params),
        }
        view = {
            "name": f"{name.capitalize()}, best first",
            "createdAt": 0,
            "state": json.dumps(state),
        }
        client.set_experiment_tag(experiment, _VIEW_TAG + name, json.dumps(view))


def sweep_page(server: str, experiment: "Experiment") -> str:
    """The candidates' view or, until the sweep ends and saves it, the plain runs."""
    view = next(iter(_ROLES))
    saved = _VIEW_TAG + view in experiment.tags
    return runs_page(server, experiment.experiment_id) + f"&viewStateShareKey={view}" * saved


def _charts(params: list[str]) -> list[dict[str, Any]]:
    axes = {"xaxis": {"key": "val_f1", "type": "METRIC"}, "yaxis": {"key": "f1", "type": "METRIC"}}
    charts: list[dict[str, Any]] = [
        {"type": "PARALLEL", "selectedParams": params, "selectedMetrics": ["val_f1", "f1"]},
        {"type": "SCATTER", **axes},
        {"type": "LINE", "metricKey": "loss", "xAxisKey": "step"},
    ]
    shared = {"metricSectionId": "sweep", "deleted": False, "isGenerated": False}
    return [{"runsCountToCompare": 100, "uuid": c["type"]} | shared | c for c in charts]
