"""Results as one tidy table, from sweeps' folders or from MLflow alone."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from ids.errors import InputError, unknown
from sweeps.analysis.results import Results
from sweeps.store.folder import SweepFolder
from sweeps.tracking import mlflow_store
from sweeps.tracking.parent import TIDY_FILE, tidy
from sweeps.tracking.tracker import SWEEP_TAG, search_all

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

IS_SWEEP = f"tags.`{SWEEP_TAG}` != ''"  # finds parent runs
_log = logging.getLogger(__name__)


def load_results(
    *sweeps: str | Path, tracking_uri: str | None = None, by: str | Sequence[str] = ()
) -> pd.DataFrame:
    """The rows of results.csv after `sweep` and `study`, or with `by` each group's means.

    `sweeps` are folders or, given a `tracking_uri`, names in MLflow. None is all of MLflow's.
    """
    if sweeps and not tracking_uri:
        tables = [tidy(Results.read(SweepFolder(Path(folder)))) for folder in sweeps]
    else:
        tables = list(_tracked(mlflow_store.store_uri(tracking_uri), [str(s) for s in sweeps]))
    if not tables:
        raise InputError("MLflow has no sweep that has ended")
    table = pd.concat(tables, ignore_index=True)
    return _means(table, tables, [by] if isinstance(by, str) else list(by)) if by else table


def _means(table: pd.DataFrame, parts: list[pd.DataFrame], by: list[str]) -> pd.DataFrame:
    if missing := [key for key in by if key not in table]:
        raise unknown("column", missing[0], table.columns)
    metrics = list(dict.fromkeys(c for part in parts for c in part.loc[:, "val_f1":].columns[:-1]))
    # Two sweeps may hold the same result, which counts once; a search's trial runs do not count.
    counted = table[table["status"] == "ok"].drop_duplicates([*by, "trial", "seed"])
    groups = counted.groupby(["role", *(key for key in by if key != "role")], dropna=False)
    means = groups[metrics].mean().assign(results=groups.size()).reset_index()
    return means.sort_values(["role", "val_f1"], ascending=[True, False], ignore_index=True)


def _tracked(uri: str, names: list[str]) -> Iterator[pd.DataFrame]:
    from mlflow.exceptions import MlflowException

    client = mlflow_store.open_client(existing_store(uri))
    experiments = {experiment.name: experiment.experiment_id for experiment in _experiments(client)}
    for name in names or sorted(experiments):
        if name not in experiments:
            raise unknown("sweep", name, experiments)
        for parent in search_all(client, [experiments[name]], IS_SWEEP):
            with TemporaryDirectory() as scratch:
                try:
                    file = client.download_artifacts(parent.info.run_id, TIDY_FILE, scratch)
                except (MlflowException, OSError):
                    _log.warning("%s is left out: MLflow gets its results when it ends", name)
                    continue
                yield pd.read_parquet(file)


def existing_store(uri: str) -> str:
    """Opening a missing SQLite store would create it."""
    if (database := mlflow_store.sqlite_file(uri)) and not database.exists():
        raise InputError(f"there is no {database}: run a sweep from this folder first")
    return uri


def _experiments(client: "MlflowClient") -> Iterator["Experiment"]:
    page = client.search_experiments()
    yield from page
    while page.token:
        page = client.search_experiments(page_token=page.token)
        yield from page
