"""Saved views for MLflow's UI, whose own first page is one folded row without a metric."""

import json
from typing import TYPE_CHECKING, Any

from ids.results import CHOSEN_ON
from sweeps.report.presentation import Chart, Report
from sweeps.tracking.runs import ORDER, PARENT_TAG, SWEEP_TAG

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

_VIEW_TAG = "mlflow.sharedViewState."
_FIRST = "candidates"
_VIEWS = {  # a title, and the runs that it shows
    _FIRST: ("Candidates, best first", "{chart.runs} and tags.status = 'ok'"),
    "controls": ("Controls, best first", "tags.role = 'control' and tags.status = 'ok'"),
    "others": ("Pruned and failed", "tags.status != 'ok'"),
}


def save_views(
    client: "MlflowClient", experiment: "Experiment", parent: str, report: Report
) -> None:
    """Each shows the children of `parent` on one dataset, so it ranks only what is comparable."""
    results = report.results
    recorded, params, chart = results.folder.recorded(), results.varying, report.presentation.chart
    shown = dict.fromkeys((CHOSEN_ON, *report.leading_metrics, "recall", "fpr"))
    metrics = [f"metrics.`{name}`" for name in shown]
    columns = [*(f"params.`{name}`" for name in params), *metrics]
    layout = {
        "orderByKey": f"metrics.`{ORDER}`",
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": dict.fromkeys(columns, 140) | dict.fromkeys(metrics, 100),
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [{"uuid": "sweep", "name": "Sweep", "display": True, "columns": 1}],
        "compareRunCharts": _charts(chart, params),
    }
    for number, (dataset, digest) in enumerate(recorded.datasets.items(), start=1):
        family = f"tags.`{PARENT_TAG}` = '{parent}' and params.dataset_digest = '{digest}'"
        for name, (title, runs) in _VIEWS.items():
            if len(recorded.datasets) > 1:
                title += f", on {dataset}"
            if SWEEP_TAG not in experiment.tags:
                title += f" ({results.folder.name})"
            state = json.dumps(
                {"searchFilter": f"{runs.format(chart=chart)} and {family}"} | layout
            )
            view = json.dumps({"name": title, "createdAt": 0, "state": state})
            tag = _VIEW_TAG + _key(experiment, recorded.id, name, number)
            if experiment.tags.get(tag) != view:
                client.set_experiment_tag(experiment.experiment_id, tag, view)


def sweep_page(server: str, experiment: "Experiment", sweep: str) -> str:
    """The candidates' view or, until the sweep ends and saves it, the plain runs."""
    page = f"{server.rstrip('/')}/#/experiments/{experiment.experiment_id}/runs"
    page += "?workflowType=machine_learning"
    for key in (_key(experiment, sweep, _FIRST, 1), _FIRST):  # release 0.1 saved the second
        if _VIEW_TAG + key in experiment.tags:
            return f"{page}&viewStateShareKey={key}"
    return page


def _key(experiment: "Experiment", sweep: str, view: str, dataset: int) -> str:
    if dataset > 1:
        view += f"-{dataset}"
    return view if SWEEP_TAG in experiment.tags else f"{view}-{sweep[:8]}"  # it may be shared


def _charts(chart: Chart, params: list[str]) -> list[dict[str, Any]]:
    def axis(column: str) -> dict[str, str]:
        kind, _, key = column.partition("s.")
        return {"key": key, "type": kind.upper()}

    metrics = [CHOSEN_ON, axis(chart.y)["key"]]
    charts: list[dict[str, Any]] = [
        {"type": "SCATTER", "xaxis": axis(chart.x), "yaxis": axis(chart.y)},
        {"type": "PARALLEL", "selectedParams": params, "selectedMetrics": metrics},
        {"type": "LINE", "metricKey": "loss", "xAxisKey": "step"},
    ]
    shared = {"metricSectionId": "sweep", "deleted": False, "isGenerated": False}
    return [{"runsCountToCompare": 100, "uuid": c["type"]} | shared | c for c in charts]
