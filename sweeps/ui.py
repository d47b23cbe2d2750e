"""The MLflow UI on loopback."""

import os
import socket
import sys
from typing import NoReturn

from ids.errors import InputError
from sweeps import mlflow_store
from sweeps.console import say
from sweeps.loading import existing_store


def serve(tracking_uri: str | None, port: int) -> NoReturn:
    uri = existing_store(mlflow_store.store_uri(tracking_uri))
    if uri.startswith("http"):
        raise InputError(f"{mlflow_store.without_credentials(uri)} has its own UI: open it there")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"cannot listen on port {port} ({error.strerror}): try --port") from error
    newest = mlflow_store.open_client(uri).search_experiments(order_by=["creation_time DESC"])
    page = mlflow_store.runs_page(f"http://127.0.0.1:{port}", newest[0].experiment_id)
    say(f"The latest sweep, in a few seconds: {page}")
    # With its defaults the server takes three times as long to start, and five times the memory.
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri  # as an argument, `ps` would show its password
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--uvicorn-opts", "--log-level warning"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])
