"""Opening an MLflow store: the embedded one in runs/, or one that the user names."""

import logging
import os
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from filelock import FileLock

from sweeps.files import replacing
from sweeps.offline import forbid_reports
from sweeps.store.locations import lasting

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
_LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=posix", "localflock"}


def store_uri(tracking_uri: str | None) -> str:
    uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}runs/mlflow.db"
    database = sqlite_file(uri)
    return f"{_SQLITE}{database}" if database else uri


def sqlite_file(uri: str) -> Path | None:
    return lasting(Path(uri.removeprefix(_SQLITE))).absolute() if uri.startswith(_SQLITE) else None


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)\S*@|(?<=[?&])(?:password|token)=[^&\s]*", "", text)


def import_mlflow() -> None:
    forbid_reports()
    # MLflow would retry a server that is down for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    import_module("mlflow")
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # it logs what it then raises


def open_client(uri: str) -> "MlflowClient":
    import_mlflow()
    from mlflow import MlflowClient

    if (database := sqlite_file(uri)) is None:
        return MlflowClient(uri)
    database.parent.mkdir(parents=True, exist_ok=True)
    _refuse_disk_without_locks(database)
    with FileLock(f"{database}.lock"):  # processes that create the tables together crash
        if not database.exists():  # and one that is killed meanwhile leaves a store beyond repair
            with replacing(database) as scratch:
                MlflowClient(f"{_SQLITE}{scratch}")
        return MlflowClient(uri)


def _refuse_disk_without_locks(database: Path) -> None:
    """On NFS, SQLite is as safe as the locks are. Those that other machines ignore corrupt it."""
    above = [
        d for d in psutil.disk_partitions(True) if database.resolve().is_relative_to(d.mountpoint)
    ]
    disk = max(above, key=lambda disk: len(disk.mountpoint), default=None)
    if disk and (option := _LOCAL_LOCKS.intersection(disk.opts.split(","))):
        raise OSError(
            f"{disk.mountpoint} is mounted with {min(option)}, where SQLite is not safe: "
            "give --tracking-uri a server or a local disk"
        )


def experiment_id(client: "MlflowClient", uri: str, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if (experiment := client.get_experiment_by_name(name)) is None:
        # Unless told, MLflow puts artifacts in whichever folder a command was run from.
        database = sqlite_file(uri)
        artifacts = (database.parent / "mlartifacts").as_uri() if database else None
        try:
            # The tag makes the UI open on the runs, and not on its GenAI view.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return client.create_experiment(name, artifacts, kind)
        except MlflowException:  # another sweep was quicker
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def runs_page(server: str, experiment: str) -> str:
    return f"{server.rstrip('/')}/#/experiments/{experiment}/runs?workflowType=machine_learning"
