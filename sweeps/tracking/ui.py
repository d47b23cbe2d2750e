"""The MLflow UI on loopback."""

import os
import socket
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

from ids.errors import InputError
from ids.urls import clean_url
from sweeps.console import say
from sweeps.report.writing import REPORT_FILE
from sweeps.tracking import mlflow_store
from sweeps.tracking.runs import SWEEP_TAG, latest_parents
from sweeps.tracking.views import sweep_page

if TYPE_CHECKING:
    from mlflow import MlflowClient

_LINKED = 3  # the latest sweeps


def serve(tracking_uri: str | None, port: int) -> NoReturn:
    uri = mlflow_store.store_uri(tracking_uri)
    if uri.startswith("http"):
        raise InputError(f"{clean_url(uri)} has its own UI: open it there")
    with mlflow_store.reading(uri) as client:
        links = list(_links(client, f"http://127.0.0.1:{port}"))
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"cannot listen on port {port} ({error.strerror}): try --port") from error
    for line in links:
        say(line)
    # With its defaults the server takes three times as long to start, and five times the memory.
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri  # as an argument, `ps` would show its password
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--uvicorn-opts", "--log-level warning"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])


def _links(client: "MlflowClient", server: str) -> Iterator[str]:
    yield f"MLflow answers in a few seconds at {server}; Ctrl-C ends it."
    for experiment in client.search_experiments(order_by=["creation_time DESC"])[:_LINKED]:
        for parent in latest_parents(client, experiment.experiment_id)[:_LINKED]:
            run = f"{server}/#/experiments/{experiment.experiment_id}/runs/{parent.info.run_id}"
            yield experiment.name
            yield f"  runs:   {sweep_page(server, experiment, parent.data.tags[SWEEP_TAG])}"
            yield f"  report: {run}/artifacts/{REPORT_FILE}?workflowType=machine_learning"
