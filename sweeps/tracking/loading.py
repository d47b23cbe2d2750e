"""Results as one tidy table, from sweeps' folders or from MLflow alone."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from ids.errors import InputError, unknown
from sweeps.analysis.results import Results
from sweeps.store.folder import SweepFolder
from sweeps.tracking import mlflow_store
from sweeps.tracking.parent import TIDY_FILE
from sweeps.tracking.runs import SWEEP_TAG, all_experiments, latest_parents
from sweeps.tracking.tidy import joined, means, tidy

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_log = logging.getLogger(__name__)


def load_results(
    *sweeps: str | Path, tracking_uri: str | None = None, by: str | Sequence[str] = ()
) -> pd.DataFrame:
    """The rows of results.csv after `sweep` and `study`, or with `by` means over the seeds.

    `sweeps` are folders or, given a `tracking_uri`, names in MLflow. None is all of MLflow's.
    """
    if sweeps and not tracking_uri:
        tables = _from_folders([SweepFolder.local(folder) for folder in sweeps])
    else:
        tables = _from_mlflow(tracking_uri, [str(name) for name in sweeps])
    if not tables:
        raise InputError("MLflow has no sweep that has ended")
    return means(tables, [by] if isinstance(by, str) else list(by)) if by else joined(tables)


def _from_folders(folders: list[SweepFolder]) -> list[pd.DataFrame]:
    """Folders that share their last name are called by their paths."""
    uses, tables = Counter(folder.name for folder in set(folders)), []
    for folder in folders:
        name = folder.name if uses[folder.name] == 1 else folder.place
        tables.append(tidy(Results.read(folder)).assign(sweep=name))
    return tables


def _from_mlflow(tracking_uri: str | None, names: list[str]) -> list[pd.DataFrame]:
    """A name is a folder's or an experiment's. Sweeps that share one are told apart by their id."""
    with mlflow_store.reading(tracking_uri) as client:
        experiments = sorted(all_experiments(client), key=lambda experiment: experiment.name)
        parents: list[Run] = []
        by_name: dict[str, list[Run]] = {}
        for experiment in experiments:
            for parent in latest_parents(client, experiment.experiment_id):
                parents.append(parent)
                for name in {experiment.name, parent.info.run_name, _long_name(parent)}:
                    by_name.setdefault(name, []).append(parent)
        if names:
            parents = [parent for name in names for parent in by_name.get(name, [])]
        uses = Counter(name for name, _ in {(p.info.run_name, p.info.run_id) for p in parents})
        tables = []
        for parent in parents:
            name = parent.info.run_name if uses[parent.info.run_name] == 1 else _long_name(parent)
            if (table := _download(client, parent)) is not None:
                tables.append(table.assign(sweep=name))
    if missing := [name for name in names if name not in by_name]:
        raise unknown("sweep", missing[0], by_name)
    return tables


def _long_name(parent: "Run") -> str:
    return f"{parent.info.run_name}-{parent.data.tags[SWEEP_TAG][:8]}"


def _download(client: "MlflowClient", parent: "Run") -> pd.DataFrame | None:
    if TIDY_FILE not in (file.path for file in client.list_artifacts(parent.info.run_id)):
        _log.warning("%s is left out: MLflow gets its results when it ends", parent.info.run_name)
        return None
    with TemporaryDirectory() as scratch:
        return pd.read_parquet(client.download_artifacts(parent.info.run_id, TIDY_FILE, scratch))
